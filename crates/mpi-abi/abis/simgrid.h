
/* What programs written for SimGrid use to fold memory, to declare work and to sample loops */

#ifdef __GNUC__
#pragma GCC system_header
#endif

void *smpi_shared_malloc(size_t size, const char *file, int line);
void *smpi_shared_malloc_partial(size_t size, const size_t *offsets, int blocks);
void smpi_shared_free(void *memory);

#define SMPI_SHARED_MALLOC(size) smpi_shared_malloc(size, __FILE__, __LINE__)
#define SMPI_PARTIAL_SHARED_MALLOC(size, offsets, blocks) smpi_shared_malloc_partial(size, offsets, blocks)
#define SMPI_SHARED_FREE(memory) smpi_shared_free(memory)

void smpi_execute(double seconds_on_this_machine);
void smpi_execute_benched(double seconds_on_the_host);
void smpi_execute_flops(double flops);
void smpi_execute_flops_benched(double flops);

/* The statement that follows one of these two is not run. */
#define SMPI_SAMPLE_DELAY(seconds) while (smpi_execute(seconds), 0)
#define SMPI_SAMPLE_FLOPS(flops) while (smpi_execute_flops(flops), 0)

struct smpi_loop {
    uint64_t skipped, internal[15];
};
struct smpi_loop *smpi_loop_start(struct smpi_loop *loop, const char *file, int line, const char *tag,
                                  int is_global, int most, double tolerance);
int smpi_loop_iterate(struct smpi_loop *loop);
struct smpi_loop *smpi_loop_end(struct smpi_loop *loop);

/* The line is part of the names, so that nested loops shadow nothing. */
#define SMPI_LOOP_NAMED(line, init, test, step, ...)                                                    \
    for (struct smpi_loop smpi_state_##line,                                                            \
         *smpi_loop_##line = smpi_loop_start(&smpi_state_##line, __FILE__, line, __VA_ARGS__);          \
         smpi_loop_##line; smpi_loop_##line = smpi_loop_end(smpi_loop_##line))                          \
        for (init; test; step)                                                                          \
            if (smpi_state_##line.skipped || !smpi_loop_iterate(smpi_loop_##line))                      \
                smpi_state_##line.skipped++;                                                            \
            else
#define SMPI_LOOP(line, ...) SMPI_LOOP_NAMED(line, __VA_ARGS__)

#define SMPI_SAMPLE_LOCAL_TAG(init, test, step, most, tolerance, tag) \
    SMPI_LOOP(__LINE__, init, test, step, tag, 0, most, tolerance)
#define SMPI_SAMPLE_GLOBAL_TAG(init, test, step, most, tolerance, tag) \
    SMPI_LOOP(__LINE__, init, test, step, tag, 1, most, tolerance)
#define SMPI_SAMPLE_LOCAL(init, test, step, most, tolerance) \
    SMPI_SAMPLE_LOCAL_TAG(init, test, step, most, tolerance, "")
#define SMPI_SAMPLE_GLOBAL(init, test, step, most, tolerance) \
    SMPI_SAMPLE_GLOBAL_TAG(init, test, step, most, tolerance, "")

/* A C compiler may only warn of a function that nobody has declared. */
#if !defined(__cplusplus) && defined(__has_attribute)
#if __has_attribute(__error__)
__attribute__((__error__("this is part of SimGrid's own API, which smpi does not have"))) int
    smpi_bench_begin(), smpi_bench_end(), smpi_global_size(), smpi_init_options(), smpi_main(),
    smpi_process_comm_self(), smpi_process_info_env(), smpi_process_get_user_data(),
    smpi_process_set_user_data(), smpi_process_index(), smpi_rastro_resolution(), smpi_rastro_timestamp(),
    smpi_comm_set_copy_data_callback(), smpi_trace_set_call_location(), smpi_replay_init(),
    smpi_replay_main(), smpi_replay_run(), smpi_sleep(), smpi_usleep(), smpi_nanosleep(),
    smpi_gettimeofday(), smpi_clock_gettime(), smpi_sample_cond(), smpi_sample_iter(), smpi_sample_exit(),
    smpi_shared_known_call(), smpi_shared_get_call(), smpi_shared_set_call(), SMPI_SHARED_CALL(),
    SMPI_app_instance_register(), SMPI_init(), SMPI_finalize(), SMPI_thread_create(), simgrid_get_clock(),
    sg_host_self(), sg_host_self_get_name(), sg_host_by_name(), sg_host_get_name(), sg_host_get_speed(),
    sg_host_get_pstate(), sg_host_set_pstate(), sg_host_get_consumed_energy(), sg_actor_self(),
    sg_actor_execute(), sg_actor_sleep_for(), TRACE_smpi_set_category(), MC_assert(), MC_ignore(),
    XBT_DEBUG(), XBT_VERB(), XBT_INFO(), XBT_WARN(), XBT_ERROR(), XBT_CRITICAL(), xbt_assert(), xbt_die(),
    xbt_abort(), xbt_malloc(), xbt_malloc0(), xbt_realloc(), xbt_free(), xbt_strdup();
#endif
#endif
