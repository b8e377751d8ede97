! Uses only what every MPI's module has, so that it can be built against any of them.
program with_module
  use mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: ierror, rank, ranks, total(2), key, copy, length, which, requests(2), bytes
  integer :: status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND) :: stored, unused = 0
  character(MPI_MAX_OBJECT_NAME) :: name
  double precision :: start, received
  logical :: found
  type(c_ptr) :: memory
  integer, pointer :: allocated(:)

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  start = MPI_Wtime()

  total = [1, rank]
  call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  call check(all(total == [ranks, ranks * (ranks - 1) / 2]), "the sum in place")
  call check(MPI_Wtime() > start, "the clock")

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(received, 1, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &
                 requests(2), ierror)
  call MPI_Send(dble(rank), 1, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, ierror)
  call MPI_Waitany(2, requests, which, status, ierror)
  call check(which == 2 .and. requests(2) == MPI_REQUEST_NULL, "the request")
  call check(status(MPI_SOURCE) == mod(rank + ranks - 1, ranks) .and. status(MPI_TAG) == 7, "the status")
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, unused, ierror)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, ierror)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
  call MPI_Comm_get_attr(copy, key, stored, found, ierror)
  call check(found .and. stored == 2_MPI_ADDRESS_KIND**40, "the copied attribute")

  call MPI_Comm_set_name(copy, "a copy  ", ierror)
  call MPI_Comm_get_name(copy, name, length, ierror)
  call check(name == "a copy" .and. length == 6, "the name")
  call MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN, ierror)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, copy, ierror)
  call MPI_Error_class(ierror, which, length)
  call check(which == MPI_ERR_RANK, "the error class")
  call MPI_Comm_free(copy, ierror)
  call check(copy == MPI_COMM_NULL, "the freed handle")

  call MPI_Sizeof(received, bytes, ierror)
  call check(bytes == 8, "the size of a scalar")
  call MPI_Sizeof(total, bytes, ierror)
  call check(bytes == 4, "the size of an array's element")

  call MPI_Alloc_mem(400_MPI_ADDRESS_KIND, MPI_INFO_NULL, stored, ierror)
  call c_f_pointer(transfer(stored, memory), allocated, [100])
  allocated = rank
  call MPI_Bcast(allocated, 100, MPI_INTEGER, 1, MPI_COMM_WORLD, ierror)
  call check(all(allocated == 1), "the broadcast")
  call MPI_Free_mem(allocated, ierror)

  call MPI_Finalize(ierror)
  if (rank == 0) print "(a)", "ok"
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop "wrong: " // what
  end subroutine
end program
