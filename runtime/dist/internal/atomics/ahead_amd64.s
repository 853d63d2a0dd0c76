#include "textflag.h"

// func prefetch(block unsafe.Pointer, elementBytes uintptr, places []int)
TEXT ·prefetch(SB), NOSPLIT, $0-40
	MOVQ block+0(FP), AX
	MOVQ elementBytes+8(FP), BX
	MOVQ places_base+16(FP), SI
	MOVQ places_len+24(FP), CX
	JMP  test

next:
	MOVQ       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $8, SI

test:
	DECQ CX
	JGE  next
	RET

#define AHEAD 16

// Go cannot preempt this loop, so it ends after this many.
#define MOST 4096

// func addAhead(block []uint64, places []int, values []uint64) (done int)
TEXT ·addAhead(SB), NOSPLIT, $0-80
	MOVQ    block_base+0(FP), AX
	MOVQ    block_len+8(FP), R9
	MOVQ    places_base+24(FP), SI
	MOVQ    places_len+32(FP), CX
	MOVQ    values_base+48(FP), DI
	SUBQ    $AHEAD, CX
	MOVQ    $MOST, DX
	CMPQ    CX, DX
	CMOVQGT DX, CX
	XORQ    R8, R8
	JMP     test

next:
	MOVQ       (AHEAD*8)(SI)(R8*8), DX
	PREFETCHT0 (AX)(DX*8)
	MOVQ       (SI)(R8*8), DX
	CMPQ       DX, R9
	JAE        end                     // out of range, which Go then reports
	MOVQ       (DI)(R8*8), BX
	LOCK
	ADDQ       BX, (AX)(DX*8)
	INCQ       R8

test:
	CMPQ R8, CX
	JLT  next

end:
	MOVQ R8, done+72(FP)
	RET
