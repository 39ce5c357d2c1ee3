! The data and the kernels of driver.f90.
module state
  implicit none
  type field
    real, allocatable :: values(:)
  contains
    procedure :: reset => reset_field
  end type
  type(field) :: heat
  real, allocatable :: source(:)
  integer :: bins(4) = 0
contains
  subroutine reset_field(self)
    class(field) :: self
    self%values = 2
  end subroutine

  subroutine perturb()
    source = 0.5
  end subroutine

  subroutine tally(counts, value)
    !$acc routine seq
    integer :: counts(4), value
    !$acc atomic update ! added
    counts(mod(value, 4) + 1) = counts(mod(value, 4) + 1) + 1
  end subroutine

  subroutine step()
    integer :: i
    !$acc parallel loop present(heat, source) copy(bins)
    do i = 1, size(source)
      heat%values(i) = heat%values(i) + source(i)
      call tally(bins, i)
    end do
  end subroutine
end module
