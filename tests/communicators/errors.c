/* Error handlers and error codes. */
#include "cases.h"

static MPI_Comm blamed;
static int raised;

static void note(MPI_Comm *comm, int *code, ...) {
    blamed = *comm;
    raised = *code;
}

static void a_handler_outlives_its_handle(void) {
    MPI_Errhandler handler, saved, got;
    MPI_Comm parent = duplicate(MPI_COMM_WORLD);
    OK(MPI_Comm_create_errhandler(note, &handler));
    OK(MPI_Comm_set_errhandler(parent, saved = handler));
    OK(MPI_Errhandler_free(&handler));
    MPI_Comm comm = duplicate(parent);
    OK(MPI_Comm_free(&parent));
    CHECK_EQ(MPI_Comm_size(comm, NULL), MPI_ERR_ARG);
    CHECK(blamed == comm && raised == MPI_ERR_ARG);
    OK(MPI_Comm_get_errhandler(comm, &got));
    CHECK(got == saved);
}

static void self_takes_stray_errors_once_it_has_a_handler(void) {
    MPI_Errhandler handler;
    int count;
    OK(MPI_Comm_create_errhandler(note, &handler));
    MPI_Comm takers[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    for (int i = 0; i < 2; i++) {
        OK(MPI_Comm_set_errhandler(takers[i], handler));
        CHECK_EQ(MPI_Group_size(MPI_GROUP_NULL, &count), MPI_ERR_GROUP);
        CHECK(blamed == takers[i]);
    }
}

static void the_error_string_has_the_function_and_the_value(void) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    OK(MPI_Error_string(MPI_Send(NULL, 0, MPI_INT, 77, 0, MPI_COMM_WORLD), text, &length));
    CHECK(strstr(text, "MPI_Send") && strstr(text, "77"));
    CHECK_EQ(length, strlen(text));
}

static void added_codes_have_a_class_and_a_string(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, found, length;
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    OK(MPI_Add_error_string(code, "out of cheese"));
    OK(MPI_Error_class(code, &found));
    OK(MPI_Error_string(code, text, &length));
    CHECK(found == class && strcmp(text, "out of cheese") == 0);
    CHECK_EQ(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    CHECK_EQ(MPI_Error_class(code + 1, &found), MPI_ERR_ARG);
}

static void fatal(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, -41, 0, &part);
}

static void after_finalize(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Finalize();
    MPI_Barrier(MPI_COMM_WORLD);
}

RUN_CASES(CASE(a_handler_outlives_its_handle), CASE(self_takes_stray_errors_once_it_has_a_handler),
          CASE(the_error_string_has_the_function_and_the_value), CASE(added_codes_have_a_class_and_a_string),
          CASE(fatal), CASE(after_finalize))
