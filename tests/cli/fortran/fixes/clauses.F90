! Faults that a clause or a wait fixes, in upper case and among macros.
#define WIDTH 200
PROGRAM Clauses
  IMPLICIT NONE
  INTEGER :: A(WIDTH), B(WIDTH), Pair(2), Total, Offset, I
  A = 1
  Total = 0
  Offset = 3
  !$ACC PARALLEL LOOP COPYIN(A(1:WIDTH)) REDUCTION(+:Total) ! was:  REDUCTION(+:Total) ->
  DO I = 1, WIDTH
    Total = Total + A(I)
  END DO
  PRINT *, Total

  !$ACC PARALLEL LOOP &
  !$ACC& COPYOUT(B) PRIVATE(Pair) ! was:  PRIVATE(Pair) ->
  DO I = 1, WIDTH
    Pair(1) = I
    Pair(2) = 2 * I
    B(I) = Pair(1) + Pair(2)
  END DO
  PRINT *, B(7)

  !$ACC PARALLEL LOOP COPY(A) ! was: COPY( -> COPYOUT(
  DO I = 1, WIDTH
    A(I) = A(I) + I
  END DO
  PRINT *, A(7)

  !$ACC PARALLEL FIRSTPRIVATE(Offset) ! was: FIRSTPRIVATE -> PRIVATE
  !$ACC LOOP
  DO I = 1, WIDTH
    B(I) = Offset + I
  END DO
  !$ACC END PARALLEL
  PRINT *, B(7)

  !$ACC DATA COPYIN(B)
  !$ACC PARALLEL LOOP ASYNC(2)
  DO I = 1, WIDTH
    B(I) = -I
  END DO
  !$ACC UPDATE SELF(B) ASYNC(2)
  !$ACC WAIT(2) ! added
  PRINT *, B(7)
  !$ACC END DATA

  !$ACC ENTER DATA COPYIN(A(1:WIDTH))
  !$ACC PARALLEL LOOP REDUCTION(MAX:Total)
  DO I = 1, WIDTH
    Total = MAX(Total, A(I))
  END DO
  !$ACC EXIT DATA DELETE(A(1:WIDTH)) ! added
  PRINT *, Total
END PROGRAM
