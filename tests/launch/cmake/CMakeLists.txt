cmake_minimum_required(VERSION 3.16)
project(uses_mpi C CXX)
find_package(MPI 3.0 REQUIRED COMPONENTS C CXX)
enable_testing()

add_executable(hello ../hello.c)
target_include_directories(hello PRIVATE ../../support)
target_link_libraries(hello MPI::MPI_C)

add_executable(gather gather.cpp)
target_link_libraries(gather MPI::MPI_CXX)

add_test(NAME hello COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:hello>)
add_test(NAME gather COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:gather>)
set_tests_properties(hello gather PROPERTIES PASS_REGULAR_EXPRESSION "sum 6")
