! Updates for writes that the procedures of state.f90 make.
program driver
  use state
  implicit none
  allocate(heat%values(300), source(300), source=0.0)
  !$acc data copyin(heat, source) copy(heat%values)
  call heat%reset()
  !$acc update device(heat%values) ! added
  call perturb()
  !$acc update device(source) ! added
  call step()
  !$acc end data
  print *, heat%values(7), bins
end program
