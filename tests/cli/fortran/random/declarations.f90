integer :: i, j, ia(-2:9), iv(4), im(0:4, -1:4), order(4), n
real :: r, ra(0:7), rm(4, 4)
double precision :: d, dm(4, 2:7), x(2)
complex :: z, za(5)
logical :: l, la(3:8)
integer(1) :: byte
integer*2 :: h
integer(kind=8) :: big
