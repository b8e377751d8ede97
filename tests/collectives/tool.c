/* The tool interface, on two ranks in lockstep with an eager limit of 1 KiB. */
#include "check.h"

static MPI_T_pvar_session session;

static MPI_T_pvar_handle meter(const char *name, int class) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    return handle;
}

static long long reading(MPI_T_pvar_handle handle) {
    unsigned long long value;
    CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

static void talk(void) {
    int rank, data[3] = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Sendrecv_replace(data, 3, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void control(void) {
    int index, count, pacing, length = 5;
    char name[32];
    unsigned long long limit;
    MPI_T_cvar_handle handle;
    MPI_T_enum names;
    MPI_T_cvar_get_index("smpi_eager_limit", &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, &limit);
    CHECK_EQ(limit, 1024);
    CHECK_EQ(MPI_T_cvar_write(handle, &limit), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_handle_free(&handle);
    CHECK_EQ(MPI_T_cvar_read(handle, &limit), MPI_T_ERR_INVALID_HANDLE);

    MPI_T_cvar_get_index("smpi_pacing", &index);
    MPI_T_cvar_get_info(index, name, &length, NULL, NULL, &names, NULL, NULL, NULL, NULL);
    CHECK(!strcmp(name, "smpi") && length == 5);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, &pacing);
    length = sizeof name;
    MPI_T_enum_get_item(names, pacing, &index, name, &length);
    CHECK(!strcmp(name, "lockstep") && index == pacing);
}

int main(int argc, char **argv) {
    int number;
    unsigned long long value = 40;
    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
    CHECK_EQ(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
    CHECK_EQ(MPI_T_category_get_num_events(-1, &number), MPI_T_ERR_INVALID_INDEX);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle calls = meter("smpi_collectives", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle bytes = meter("smpi_message_bytes", MPI_T_PVAR_CLASS_AGGREGATE);

    MPI_Init(&argc, &argv);
    CHECK_EQ(MPI_Pcontrol(1, "ignored"), MPI_SUCCESS);
    control();
    talk();
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    talk();
    MPI_T_pvar_stop(session, calls);
    MPI_T_pvar_write(session, bytes, &value);
    talk();
    CHECK_EQ(reading(calls), 1);
    MPI_T_pvar_readreset(session, bytes, &value);
    CHECK_EQ(value, 52);
    CHECK_EQ(reading(bytes), 0);
    MPI_Finalize();

    MPI_T_pvar_session_free(&session);
    CHECK_EQ(MPI_T_pvar_start(session, calls), MPI_T_ERR_INVALID_SESSION);
    CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
