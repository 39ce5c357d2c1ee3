! The statements that choose and jump, and the loops that Fortran counts before they start.
program control
  implicit none
  integer, parameter :: n = 24
  integer :: a(n), i, j, k, last, hits, ticket, tickets(n), greatest
  integer(8) :: bits
  logical :: even, same
  real(8) :: total
  complex(8) :: z
  hits = 0; total = 0; z = 0; even = .true.; same = .true.; greatest = 0; bits = 0; ticket = 0
  !$ACC PARALLEL LOOP REDUCTION(+:total, z) REDUCTION(.eqv.:same) REDUCTION(.neqv.:even) &
  !$ACC& REDUCTION(MAX:greatest) reduction(ieor:bits) COPY(hits, ticket)
  Rows: DO i = 1, n
    select case (mod(i, 7))
    case default
      a(i) = 2**i / 1000
    case (0, 2)
      a(i) = -i**2**1
    case (4:)
      a(i) = modulo(-i, 5)
    end select
    last = 3
    outer: do j = 1, last
      last = 1
      k = 0
      do while (k < 5)
        k = k + 1
        if (k == 2) cycle
        if (k > j + 1) cycle outer
        if (i + k > n) exit outer
        a(i) = a(i) + k
      end do
    end do outer
    if (a(i) > 10) goto 10
    associate (cell => a(i), twice => 2 * i)
      block
        integer :: pair(2)
        pair = [cell, twice]
        cell = sum(pair)
      end block
    end associate
10  total = total + a(i) / 4d0
    z = z + cmplx(i, -a(i), 8) * (0, 1)
    even = even .neqv. btest(a(i), 0)
    same = same .eqv. a(i) > 3
    greatest = max(greatest, a(i), i)
    bits = ieor(bits, ishft(int(a(i), 8), i))
    !$acc atomic
    hits = hits + 1
    !$acc atomic capture
    ticket = ticket + 1
    tickets(i) = ticket
    !$acc end atomic
  END DO Rows
  !$ACC END PARALLEL LOOP
  print *, a, total, z, even, same, greatest, bits, hits, sum(tickets)
  !$acc serial
  print *, 'first', a(1), a(2) > 0
  write (*, '(a,i4,2f8.2)') '100% ', a(3), total, 0.5
  !$acc end serial
  print *, 'done'
end program
