! The module mpi_f08. Run it on 3 ranks.
module checks
  use mpi_f08
  implicit none
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) then
      print *, 'wrong: ', what
      call MPI_Abort(MPI_COMM_WORLD, 1)
    end if
  end subroutine

  subroutine add(in, inout, length, datatype)
    use, intrinsic :: iso_c_binding
    type(c_ptr), value :: in, inout
    integer :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call check(datatype == MPI_INTEGER, 'the datatype of an operator')
    call c_f_pointer(in, a, [length])
    call c_f_pointer(inout, b, [length])
    b = a + b
  end subroutine
end module

program with_f08
  use checks
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: rank, ranks, next, previous, ierror, bytes, i, key, total(4)
  integer, target :: room(1000)
  integer(MPI_ADDRESS_KIND) :: attribute
  logical :: flag
  character(MPI_MAX_OBJECT_NAME) :: name
  type(MPI_Comm) :: comm, copy
  type(MPI_Op) :: op
  type(MPI_Status) :: status
  type(MPI_Request) :: requests(2)
  type(c_ptr) :: detached

  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call check(comm /= MPI_COMM_WORLD .and. .not. comm == MPI_COMM_NULL, 'the operators')
  call MPI_Comm_rank(comm, rank, ierror)
  call check(ierror == MPI_SUCCESS, 'ierror')
  call MPI_Comm_size(size=ranks, comm=comm)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)

  call MPI_Sendrecv(rank, 1, MPI_INTEGER, next, 7, i, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, status)
  call check(i == previous .and. status%MPI_SOURCE == previous .and. status%MPI_TAG == 7, 'a status')

  total = rank
  call MPI_Op_create(add, .true., op)
  call MPI_Allreduce(MPI_IN_PLACE, total, 4, MPI_INTEGER, op, comm)
  call check(all(total == 3), 'an operator, in place')

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(comm, key, 42_MPI_ADDRESS_KIND)
  call MPI_Comm_dup(comm, copy)
  call MPI_Comm_get_attr(copy, key, attribute, flag)
  call check(flag .and. attribute == 42, 'a copied attribute')

  call MPI_Comm_get_name(MPI_COMM_WORLD, name, bytes)
  call check(name == 'MPI_COMM_WORLD' .and. bytes == 14, 'a string')

  call MPI_Buffer_attach(room, 4000)
  call MPI_Buffer_detach(detached, bytes)
  call check(transfer(detached, attribute) == loc(room) .and. bytes == 4000, 'a detached buffer')

  call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, ierror)
  call check(ierror /= MPI_SUCCESS, 'an error')

#ifndef WITHOUT_SECTIONS
  call sections()
#endif
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'ok'

#ifndef WITHOUT_SECTIONS
contains
  subroutine sections()
    integer, asynchronous :: from(6, 5), to(6, 5)
    integer :: expected(6, 5), round
    integer(MPI_COUNT_KIND) :: count
    call check(MPI_SUBARRAYS_SUPPORTED, 'MPI_SUBARRAYS_SUPPORTED')

    ! The data is read at each start, and stored at each wait.
    call MPI_Recv_init(to(6:1:-2, 2:3), 6_MPI_COUNT_KIND, MPI_INTEGER, previous, 0, comm, requests(1))
    call MPI_Send_init(from(2:3, 1:5:2), 6, MPI_INTEGER, next, 0, comm, requests(2))
    do round = 1, 2
      from = reshape([(i * round, i=1, 30)], shape(from))
      to = 0
      expected = 0
      expected(6:1:-2, 2:3) = reshape(from(2:3, 1:5:2), [3, 2])
      call MPI_Startall(2, requests)
      call MPI_Wait(requests(1), status)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call MPI_Get_count(status, MPI_INTEGER, count)
      call check(all(to == expected) .and. count == 6, 'persistent sections')
    end do

    call MPI_Iallreduce(from(1, :), to(2, :), 5, MPI_INTEGER, op, comm, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(to(2, :) == 3 * from(1, :)), 'a reduction of rows')

    to = -1
    call MPI_Iallgatherv(rank, 1, MPI_INTEGER, to(3, :), [1, 1, 1], [4, 0, 2], MPI_INTEGER, comm, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(to(3, :) == [1, -1, 2, -1, 0]) .and. all(to(4, :) == -1), 'displacements in a row')

    call MPI_Send(from(1, :), 6, MPI_INTEGER, next, 0, comm, ierror)
    call check(ierror /= MPI_SUCCESS, 'more items than the section has')
  end subroutine
#endif
end program
