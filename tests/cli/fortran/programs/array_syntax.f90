! Array expressions, masks and the intrinsics on arrays.
program array_syntax
  implicit none
  integer, parameter :: n = 40
  integer :: a(n), b(n), m(n, 3), t(3, n), order(n), small(3, 3), place(2), counts(3), total, i, j
  integer, allocatable :: c(:)
  logical :: found
  allocate (c(0:n - 1))
  a = [(mod(7 * i, 11) - 4, i = 1, n)]
  order = [(n + 1 - i, i = 1, n)]
  !$acc kernels
  b = 2 * a + 1
  c = b(n:1:-1) - a
  a(2:n) = a(1:n - 1)
  b = b / b(2)
  m = spread(a, 2, 3) + spread([1, 2, 3], 1, n)
  m(:, 2) = m(:, 1) + c(order - 1)
  t = transpose(m)
  small = matmul(t, m)
  where (a > 2)
    a = -a
    b = 100
  elsewhere (a < 0)
    b = -100
  elsewhere
    b = cshift(c, 3)
  end where
  total = sum(a, mask=a < 0) + maxval(m) + dot_product(a, b)
  counts = count(m > 0, dim=1)
  place = maxloc(m)
  found = any(b == 100) .and. .not. all(c > 0)
  !$acc end kernels
  !$acc kernels
  do concurrent (i = 1:n, j = 1:3, m(i, j) > 0)
    t(j, i) = m(i, j) * j
  end do
  forall (i = 1:3) small(i, i) = 0
  !$acc end kernels
  print '(20i5)', a, b, c, t
  print *, small, total, counts, place, found
end program
