! Regions whose loops need a barrier between them.
program sweeps
  real(8) :: a(999) = 0, b(999) = 0, c(999) = 0
  !$acc data copy(a, b) ! was: data copy(a, b) -> parallel copy(a, b) vector_length(32)
  do k = 1, 3
    !$acc serial ! added
    a(1) = k
    !$acc end serial ! added
    !$acc parallel loop vector_length(32) ! was: parallel loop vector_length(32) -> loop
    do i = 2, 998
      b(i) = a(i - 1) + a(i + 1)
    end do
    !$acc parallel loop vector_length(32) ! was: parallel loop vector_length(32) -> loop
    do i = 2, 998
      a(i) = b(i) / 2
    end do
  end do
  !$acc end data ! was: data -> parallel
  print *, a(2)

  !$acc data copy(b) create(c)
  !$acc parallel present(b, c)
  !$acc loop
  do i = 1, 999
    c(i) = i
  end do
  !$acc end parallel ! added
  !$acc parallel present(b, c) ! added
  !$acc loop
  do i = 1, 999
    b(i) = c(1000 - i)
  end do
  !$acc end parallel
  !$acc end data
  print *, b(2)
end program
