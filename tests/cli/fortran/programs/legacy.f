C     Fixed form: implicit types, common blocks, labelled loops and statement functions.
      PROGRAM LEGACY
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (N = 6)
      DIMENSION A(N,N), B(N)
      COMMON /STATE/ ITER, SCALE
      SQUARE(X) = X * X + SHIFT
      SCALE = 1.5D0
      SHIFT = 2
      A = 0
      B = 0
      ITER = 0
      DO 10 J = 1, N
C$ACC PARALLEL LOOP
C$ACC&COPY(A)
      DO 10 I = 1, N                                                    SEQ00010
   10 A(I,J) = I +
     &   SQUARE(DBLE(J))
*$ACC KERNELS COPYIN(/STATE/)
!$ACC LOOP INDEPENDENT
      DO20K=1,N
         IF (K - 3) 12, 14, 20
   12    B(K) = -1
         GO TO 20
   14    CALL SCALED(N, A(1,K), B(K))
   20 CONTINUE
*$ACC END KERNELS
      PRINT *, A(2,3), B(1), B(3)
      END

      SUBROUTINE SCALED(N, X, S)
C$ACC ROUTINE SEQ
      DOUBLE PRECISION X(1), S, FACTOR, W(2)
      COMMON /STATE/ ITER, FACTOR
      DATA W /2*0.5D0/
      S = 0
      DO 5 I = 1, N
    5 S = S + FACTOR * X(I) * W(MOD(I,2)+1)
      RETURN
      END
