! Sections that are too short, or missing, where the access is in another procedure.
module kernels
contains
  subroutine count_up(out, last)
    integer :: last, out(2, 0:last + 1)
    !$acc parallel loop present(out(:, 0:last + 1)) ! was: last + 1 -> last
    do i = 0, last + 1
      out(:, i) = i
    end do
  end subroutine

  subroutine twice(values)
    integer :: values(:)
    !$acc parallel loop present(values)
    do i = 1, size(values)
      values(i) = 2 * values(i)
    end do
  end subroutine
end module

program sections
  use kernels
  integer, allocatable :: v(:, :), w(:)
  n = 40
  allocate(v(2, 0:n + 1), w(n), source=5)
  !$acc enter data create(v(:, 0:n + 1)) ! was: n + 1 -> n
  call count_up(v, n)
  !$acc exit data copyout(v(:, 0:n + 1)) ! was: n + 1 -> n
  !$acc data copy(w) ! added
  do k = 1, 3
    call twice(w)
  end do
  !$acc end data ! added
  print *, v(1, n + 1), w(3)
end program
