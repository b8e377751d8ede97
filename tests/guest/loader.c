/* loader LIBRARY: loads a library whose constructor, under the loader's lock, waits for a thread
 * that calls MPI from new places. With -DLIBRARY, this file is that library. */
#include <check.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#ifdef LIBRARY
static void *communicate(void *unused) {
    usleep(1);
    MPI_Barrier(MPI_COMM_WORLD);
    return NULL;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, communicate, NULL), 0);
    pthread_join(thread, NULL);
    puts("constructed");
}
#else
int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    CHECK(dlerror() == NULL);
    CHECK(dlopen(argv[1], RTLD_NOW) != NULL);
    return MPI_Finalize();
}
#endif
