! Two ranks exchange values, through the binding that BINDING selects: from the host, and then from the device.
program halo
#if BINDING == 2008
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 2008
  type(mpi_request) :: request
#else
#if BINDING == 77
  include 'mpif.h'
#endif
  integer :: request
#endif
  integer :: rank, other, error, i
  real(8) :: mine(4), theirs(4), total(4)

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  other = 1 - rank
  mine = 0
  theirs = 0
  !$acc data copyin(mine, theirs)
  !$acc parallel loop
  do i = 1, 4
    mine(i) = 10 * rank + i + min(0, mpi_max_processor_name)
  end do
#ifndef STALE
  !$acc update self(mine)
#endif
  call mpi_allreduce(mine, total, 4, mpi_double_precision, mpi_sum, mpi_comm_world, error)

  !$acc host_data use_device(mine, theirs)
  call mpi_irecv(theirs, 4, mpi_double_precision, other, 0, mpi_comm_world, request, error)
  call mpi_send(mine(3:4), 2, mpi_double_precision, other, 0, mpi_comm_world, error)
  call mpi_wait(request, mpi_status_ignore, error)
  call mpi_allreduce(mpi_in_place, mine, 4, mpi_double_precision, mpi_max, mpi_comm_world, error)
  !$acc end host_data
  !$acc update self(mine, theirs)
  !$acc end data
  if (rank == 0) print *, nint(total(1)), nint(theirs), nint(mine(1))
  call mpi_finalize(error)
end program
