! A procedure for each kind of advice. The marks make a second program, which has taken it all.
module slow
  implicit none
  integer, parameter :: n = 4096
  real(8) :: x(n) = 0.5d0, y(n) = 0.25d0
contains
  subroutine transfer_in_loop()
    integer :: i, step
    !$acc data copy(x) copyin(y) ! added
    do step = 1, 10 ! advice: transfer-in-loop
      !$acc parallel loop copy(x) copyin(y)
      do i = 1, n
        x(i) = 0.9d0 * x(i) + 0.1d0 * y(i)
      end do
    end do
    !$acc end data ! added
  end subroutine

  subroutine sequential_loop(place)
    integer :: place(n), i
    !$acc kernels loop independent ! was:  independent ->
    do i = 1, n ! advice: sequential-loop
      y(place(i)) = 0.5d0 * x(i)
    end do
  end subroutine

  subroutine little_parallelism()
    real(8) :: z(2 * n)
    integer :: i
    !$acc parallel loop ! was: loop -> loop num_gangs(2) ! advice: little-parallelism
    do i = 1, 2 * n
      z(i) = 1d0 / i
    end do
    x(1) = z(n)
  end subroutine

  subroutine atomic_reduction()
    integer :: i, bits
    bits = 0
    !$acc parallel loop copy(bits) reduction(ior:bits) ! was:  reduction(ior:bits) ->
    do i = 1, n
      !$acc atomic update ! removed
      bits = ior(bits, i) ! advice: atomic-reduction
      !$acc end atomic ! removed
    end do
    print *, bits
  end subroutine

  subroutine uncoalesced(a)
    real(8) :: a(64, 64)
    integer :: row, column
    !$acc parallel loop ! was: loop -> loop gang ! advice: uncoalesced
    do row = 1, 64
      !$acc loop ! was: loop -> loop vector
      do column = 1, 64
        a(row, column) = 0.5d0 * a(row, column)
      end do
    end do
  end subroutine

  subroutine launch_bound()
    integer :: i, step
    !$acc data copy(x)
    do step = 1, 40 ! advice: launch-bound
      !$acc parallel loop async(1) ! was:  async(1) ->
      do i = 1, 64
        x(i) = 0.99d0 * x(i)
      end do
    end do
    !$acc wait(1) ! added
    !$acc end data
  end subroutine

  subroutine independent_regions()
    integer :: i, step
    !$acc data copy(x, y)
    !$acc parallel loop async(1) ! was:  async(1) -> ! advice: independent-regions
    do i = 1, 64
      do step = 1, 300
        x(i) = 2.5d0 * x(i) * (1 - x(i))
      end do
    end do
    !$acc parallel loop async(2) ! was:  async(2) ->
    do i = 1, 64
      do step = 1, 300
        y(i) = 2.8d0 * y(i) * (1 - y(i))
      end do
    end do
    !$acc end parallel loop
    !$acc wait(1, 2) ! added
    !$acc end data
  end subroutine

  subroutine copy_overlap()
    real(8) :: input(4 * n)
    integer :: i
    input = 1
    !$acc data copy(x) create(input)
    !$acc parallel loop async(1) ! was:  async(1) ->
    do i = 1, n
      x(i) = 0.5d0 * x(i)
    end do
    !$acc update device(input) ! advice: copy-overlap
    !$acc wait(1) ! added
    !$acc end data
  end subroutine
end module

program main
  use slow
  integer :: i
  call transfer_in_loop()
  call sequential_loop([(n + 1 - i, i = 1, n)])
  call little_parallelism()
  call atomic_reduction()
  call uncoalesced(y)
  call launch_bound()
  call independent_regions()
  call copy_overlap()
  print '(2f10.3)', sum(x), sum(y)
end program
