/* Keyvals and their callbacks. Each attribute's value is a letter, and callbacks log what they see. */
#include <stdint.h>

#include "cases.h"

#define LETTER(letter) ((void *)(intptr_t)(letter))

struct behaviour {
    int copies, copy_code, delete_code;
};

static char deleted[16];

static int copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag) {
    struct behaviour *behaviour = state;
    *(void **)out = (char *)in + 1;
    *flag = behaviour->copies;
    return behaviour->copy_code;
}

static int delete(MPI_Comm comm, int key, void *value, void *state) {
    deleted[strlen(deleted)] = (char)(intptr_t)value;
    return ((struct behaviour *)state)->delete_code;
}

static int attach(MPI_Comm comm, struct behaviour *behaviour, char letter) {
    int key;
    OK(MPI_Comm_create_keyval(copy, delete, &key, behaviour));
    OK(MPI_Comm_set_attr(comm, key, LETTER(letter)));
    return key;
}

static intptr_t letter_of(MPI_Comm comm, int key) {
    void *value;
    int found;
    OK(MPI_Comm_get_attr(comm, key, &value, &found));
    return found ? (intptr_t)value : 0;
}

static struct behaviour copies = {1, 0, 0}, declines = {0, 0, 0};

static void setting_again_deletes_the_old_value(void) {
    int key = attach(MPI_COMM_WORLD, &copies, 'a');
    OK(MPI_Attr_put(MPI_COMM_WORLD, key, LETTER('b')));
    CHECK(strcmp(deleted, "a") == 0);
    CHECK_EQ(letter_of(MPI_COMM_WORLD, key), 'b');
    OK(MPI_Attr_delete(MPI_COMM_WORLD, key));
    CHECK_EQ(letter_of(MPI_COMM_WORLD, key), 0);
}

static void a_freed_key_lives_until_its_last_attribute_goes(void) {
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    int key = attach(comm, &copies, 'a'), saved = key;
    OK(MPI_Comm_free_keyval(&key));
    CHECK_EQ(key, MPI_KEYVAL_INVALID);
    MPI_Comm second = duplicate(comm);
    OK(MPI_Comm_free(&comm));
    CHECK_EQ(letter_of(second, saved), 'b');
    OK(MPI_Comm_free(&second));
    CHECK(strcmp(deleted, "ab") == 0);
    CHECK_EQ(MPI_Comm_set_attr(MPI_COMM_WORLD, saved, NULL), MPI_ERR_KEYVAL);
}

static void dup_asks_each_copy_callback(void) {
    int taken = attach(MPI_COMM_WORLD, &copies, 'a'), left = attach(MPI_COMM_WORLD, &declines, 'm');
    int always, never;
    OK(MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &always, NULL));
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &never, NULL));
    OK(MPI_Comm_set_attr(MPI_COMM_WORLD, always, LETTER('x')));
    OK(MPI_Comm_set_attr(MPI_COMM_WORLD, never, LETTER('y')));
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    CHECK_EQ(letter_of(comm, taken), 'b');
    CHECK_EQ(letter_of(comm, left), 0);
    CHECK_EQ(letter_of(comm, always), 'x');
    CHECK_EQ(letter_of(comm, never), 0);
}

static void a_failed_copy_destroys_the_duplicate(void) {
    static struct behaviour fails = {1, MPI_ERR_NO_MEM, 0};
    MPI_Comm comm = MPI_COMM_SELF;
    attach(MPI_COMM_WORLD, &copies, 'a');
    attach(MPI_COMM_WORLD, &fails, 'm');
    CHECK_EQ(MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_ERR_NO_MEM);
    CHECK(comm == MPI_COMM_NULL);
    CHECK(strcmp(deleted, "b") == 0);
}

static void a_failed_delete_keeps_the_value(void) {
    static struct behaviour fails = {0, 0, MPI_ERR_OTHER};
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    int key = attach(comm, &fails, 'a');
    CHECK_EQ(MPI_Comm_delete_attr(comm, key), MPI_ERR_OTHER);
    CHECK_EQ(MPI_Comm_set_attr(comm, key, LETTER('b')), MPI_ERR_OTHER);
    CHECK_EQ(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    CHECK_EQ(letter_of(comm, key), 'a');
    fails.delete_code = MPI_SUCCESS;
    OK(MPI_Comm_free(&comm));
}

static int free_inner(MPI_Comm outer, int key, void *inner, void *state) {
    CHECK_EQ(size_of(outer), size);
    return MPI_Comm_free(inner);
}

static void a_callback_may_free_a_communicator(void) {
    MPI_Comm outer = duplicate(MPI_COMM_WORLD), inner = duplicate(outer);
    int key;
    attach(inner, &copies, 'a');
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL));
    OK(MPI_Comm_set_attr(outer, key, &inner));
    OK(MPI_Comm_free(&outer));
    CHECK(inner == MPI_COMM_NULL && strcmp(deleted, "a") == 0);
}

static void each_kind_of_object_has_its_own_keys(void) {
    int keys[3], found;
    void *value;
    MPI_Win win;
    OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[0], NULL));
    OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &keys[1], NULL));
    OK(MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, &keys[2], NULL));
    OK(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(MPI_Comm_set_attr(MPI_COMM_WORLD, keys[i], NULL), i == 0 ? MPI_SUCCESS : MPI_ERR_KEYVAL);
        CHECK_EQ(MPI_Type_set_attr(MPI_INT, keys[i], NULL), i == 1 ? MPI_SUCCESS : MPI_ERR_KEYVAL);
        CHECK_EQ(MPI_Win_set_attr(win, keys[i], NULL), i == 2 ? MPI_SUCCESS : MPI_ERR_KEYVAL);
    }
    CHECK_EQ(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, &value, &found), MPI_ERR_KEYVAL);
    CHECK_EQ(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_WIN_BASE, &value, &found), MPI_ERR_KEYVAL);
    CHECK_EQ(MPI_Comm_free_keyval(&keys[1]), MPI_ERR_KEYVAL);
    OK(MPI_Win_free(&win));
}

static int predefined(int key) {
    CHECK_EQ(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_EQ(MPI_Comm_delete_attr(MPI_COMM_WORLD, key), MPI_ERR_KEYVAL);
    return *(int *)letter_of(MPI_COMM_WORLD, key);
}

static void predefined_attributes_are_read_only(void) {
    int class;
    CHECK(predefined(MPI_TAG_UB) >= 32767);
    CHECK_EQ(predefined(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(predefined(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(predefined(MPI_WTIME_IS_GLOBAL), 1);
    CHECK_EQ(predefined(MPI_APPNUM), 0);
    CHECK(predefined(MPI_UNIVERSE_SIZE) > size);
    CHECK_EQ(predefined(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    OK(MPI_Add_error_class(&class));
    CHECK(class > MPI_ERR_LASTCODE && predefined(MPI_LASTUSEDCODE) == class);
}

static void many_attributes_keep_their_values(void) {
    enum { COUNT = 5000 };
    static int keys[COUNT];
    for (intptr_t i = 0; i < COUNT; i++) {
        OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL));
        OK(MPI_Comm_set_attr(MPI_COMM_WORLD, keys[i], LETTER(i + 1)));
    }
    for (int i = 0; i < COUNT; i += 2) OK(MPI_Comm_delete_attr(MPI_COMM_WORLD, keys[i]));
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(letter_of(comm, keys[i]), i % 2 ? i + 1 : 0);
}

static int announce(MPI_Comm comm, int key, void *value, void *state) {
    int finalized;
    OK(MPI_Finalized(&finalized));
    CHECK(!finalized);
    if (rank == 0) putchar((int)(intptr_t)value);
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void finalize_deletes_the_attributes_of_self(void) {
    int keys[3];
    for (int i = 0; i < 3; i++) OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, announce, &keys[i], NULL));
    for (int i = 0; i < 3; i++) OK(MPI_Comm_set_attr(MPI_COMM_SELF, keys[(i + 1) % 3], LETTER('a' + i)));
}

RUN_CASES(CASE(setting_again_deletes_the_old_value), CASE(a_freed_key_lives_until_its_last_attribute_goes),
          CASE(dup_asks_each_copy_callback), CASE(a_failed_copy_destroys_the_duplicate),
          CASE(a_failed_delete_keeps_the_value), CASE(a_callback_may_free_a_communicator),
          CASE(each_kind_of_object_has_its_own_keys), CASE(predefined_attributes_are_read_only),
          CASE(many_attributes_keep_their_values), CASE(finalize_deletes_the_attributes_of_self))
