/* Loads an MPI library at run time, as an interpreter does, and says whose it is. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static char version[8192];
    int length;
    int (*get_version)(char *, int *) = dlsym(dlopen(argv[1], RTLD_NOW), "MPI_Get_library_version");
    if (!get_version) return 1;
    get_version(version, &length);
    puts(version);
}
