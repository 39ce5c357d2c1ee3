! The test puts its statements in the region.
character(8), parameter :: title = 'Title'
character(*), parameter :: layout = '(I8,' // ' " and ", ES12.3)'
integer :: n = 4, i
real :: zero = 0, a(4) = [1.5, -2., 1e-3, 4e9]
!$acc serial
STATEMENTS
!$acc end serial
10 format (' a =', 2(f6.1, i2) / 1x)
end
