// run: run %s

func.func private @expect(%found: i32, %wanted: i32) {
  %same = arith.cmpi eq, %found, %wanted : i32
  cf.assert %same, "the numbers differ"
  return
}

// How often a loop runs, as signed and as unsigned bytes. Its last step may wrap.
func.func private @rounds(%from: i8, %to: i8, %step: i8) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %signed = scf.for %i = %from to %to step %step iter_args(%n = %zero) -> (i32) : i8 {
    %next = arith.addi %n, %one : i32
    scf.yield %next : i32
  }
  %unsigned = scf.for unsigned %i = %from to %to step %step iter_args(%n = %zero) -> (i32) : i8 {
    %next = arith.addi %n, %one : i32
    scf.yield %next : i32
  }
  return %signed, %unsigned : i32, i32
}

// Swaps two values three times, in a loop that is known to run.
func.func private @swapped(%a: i32, %b: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pair:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %a, %y = %b) -> (i32, i32) {
    scf.yield %y, %x : i32, i32
  }
  %difference = arith.subi %pair#0, %pair#1 : i32
  return %difference : i32
}

func.func private @choose(%selector: index, %a: i32, %b: i32) -> i32 {
  %chosen = scf.index_switch %selector -> i32
  case -1 {
    scf.yield %a : i32
  }
  case 1000 {
    scf.yield %b : i32
  }
  default {
    %larger = scf.execute_region -> i32 {
      cf.br ^decide
    ^leave(%result: i32):
      %both = arith.addi %result, %sum : i32
      scf.yield %both : i32
    ^never:
      scf.yield %a : i32
    ^decide:
      %sum = arith.addi %a, %b : i32
      %less = arith.cmpi slt, %a, %b : i32
      cf.cond_br %less, ^leave(%b : i32), ^leave(%a : i32)
    }
    scf.yield %larger : i32
  }
  return %chosen : i32
}

func.func private @bits(%number: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %end:2 = scf.while (%rest = %number, %count = %zero) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi ne, %rest, %zero : i32
    scf.condition(%more) %count, %rest : i32, i32
  } do {
  ^bb0(%count: i32, %rest: i32):
    %half = arith.shrui %rest, %one : i32
    %next = arith.addi %count, %one : i32
    scf.yield %half, %next : i32, i32
  }
  return %end#0 : i32
}

func.func @main() -> i32 {
  %0 = arith.constant 0 : i32
  %2 = arith.constant 2 : i32
  %3 = arith.constant 3 : i32
  %5 = arith.constant 5 : i32
  %12 = arith.constant 12 : i32
  %b0 = arith.constant 0 : i8
  %b50 = arith.constant 50 : i8
  %b127 = arith.constant 127 : i8
  %b250 = arith.constant -6 : i8
  %near:2 = call @rounds(%b0, %b127, %b50) : (i8, i8, i8) -> (i32, i32)
  call @expect(%near#0, %3) : (i32, i32) -> ()
  %far:2 = call @rounds(%b0, %b250, %b50) : (i8, i8, i8) -> (i32, i32)
  call @expect(%far#0, %0) : (i32, i32) -> ()
  call @expect(%far#1, %5) : (i32, i32) -> ()
  %swapped = call @swapped(%2, %5) : (i32, i32) -> i32
  call @expect(%swapped, %3) : (i32, i32) -> ()
  %first = arith.constant -1 : index
  %a = call @choose(%first, %2, %5) : (index, i32, i32) -> i32
  call @expect(%a, %2) : (i32, i32) -> ()
  %second = arith.constant 1000 : index
  %b = call @choose(%second, %2, %5) : (index, i32, i32) -> i32
  call @expect(%b, %5) : (i32, i32) -> ()
  %neither = arith.constant 4294968296 : index
  %c = call @choose(%neither, %2, %5) : (index, i32, i32) -> i32
  call @expect(%c, %12) : (i32, i32) -> ()
  %bits = call @bits(%5) : (i32) -> i32
  return %bits : i32
}
