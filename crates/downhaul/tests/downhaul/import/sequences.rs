//! Sequences and optionals: inside graphs, through branches and loops, and at a graph's edge.

use downhaul::graph::Importer;

use super::script::{Program, assert_refused, import};

#[test]
fn a_list_of_known_positions_leaves_no_trace() {
    let main = "a: f32[n]; b: f32[m,2]; s = SequenceConstruct(a,a); t = SequenceInsert(s,b,-1); \
                u = SequenceErase(t,0); y = SequenceAt(u,0); k = SequenceLength(u); -> y,k";
    Program::new(&[main]).gives("[1.0] 1x2[2.0,3]", "1x2[2.0,3] 2");
    assert!(!import(&[main], &Importer::new()).unwrap().to_string().contains("concatenate"));
    assert_refused(
        &["a: f32[n]; s = SequenceConstruct(a); y = SequenceAt(s,1); -> y"],
        "out of range",
    );
    assert_refused(&["a: f32[n]; s = SequenceConstruct(a); y = Neg(s); -> y"], "found a sequence");
}

#[test]
fn positions_may_be_data() {
    let main = "a: f32[n]; b: f32[m]; i: i64[]; j: i64[]; s = SequenceConstruct(a,b); \
                t = SequenceInsert(s,[9.0],i); u = SequenceErase(t,j); \
                y = ConcatFromSequence(u) axis=0; z = SequenceAt(t,j); -> y,z";
    Program::new(&[main])
        .gives("[1.0,2] [3.0] 0 -1", "[9.0,1,2] [3.0]")
        .gives("[1.0,2] [.] 2 0", "[9.0] [1.0,2]")
        .gives("[.] [3.0,4,5] -1 1", "[3.0,4,5] [9.0]")
        .fails("[1.0] [2.0] 3 0", "the position 3")
        .fails("[1.0] [2.0] 0 3", "the index 3");
}

#[test]
fn a_split_may_have_an_open_number_of_pieces() {
    let main = "x: f32[2,n]; s = SplitToSequence(x,2) axis=1; t = SequenceMap(s) body=@0; \
                y = ConcatFromSequence(t) axis=1; z = SequenceAt(s,-1); -> y,z";
    Program::new(&[main, "p; r = ReduceSum(p,[1]); -> r"])
        .gives("2x3[1.0,2,3,4,5,6]", "2x2[3.0,3,9,6] 2x1[3.0,6]")
        .gives("2x1[1.0,2]", "2x1[1.0,2] 2x1[1.0,2]");
    Program::new(&["x: f32[n]; s = SplitToSequence(x,2); y = SequenceLength(s); -> y"])
        .gives("[.]", "0");
    let main = "x: f32[m,n]; s = SplitToSequence(x) keepdims=0; \
                y = ConcatFromSequence(s) axis=1 new_axis=1; -> y";
    Program::new(&[main]).gives("2x3[1.0,2,3,4,5,6]", "3x2[1.0,4,2,5,3,6]");
}

#[test]
fn a_loop_may_fill_a_sequence() {
    let main = "x: f32[n]; m: i64[]; e = SequenceEmpty(); s = Loop(m,,e) body=@0; \
                y = ConcatFromSequence(s) axis=0; k = SequenceLength(s); -> y,k";
    let body = "i; go; all; end = Unsqueeze(i,[0]); p = Slice(x,[0],end); \
                more = SequenceInsert(all,p); -> go,more";
    Program::new(&[main, body])
        .gives("[1.0,2,3] 4", "[1.0,1,2,1,2,3] 4")
        .gives("[1.0] 1", "[.] 1")
        .fails("[1.0] 0", "the sequence is empty");
    let stacking = main.replace("axis=0", "axis=0 new_axis=1");
    Program::new(&[&stacking, body]).fails("[1.0,2] 3", "the tensors differ along axis 0");
}

#[test]
fn a_short_loop_keeps_a_list_that_can_be_returned() {
    let main = "x: f32[n]; e = SequenceConstruct(x); y = Loop(2,true,e) body=@0; -> y";
    let body = "i; go; all; l = SequenceAt(all,i); u = Unsqueeze(l,[0]); \
                more = SequenceInsert(all,u); -> go,more";
    Program::new(&[main, body]).gives("[1.0]", "[1.0] 1x1[1.0] 1x1x1[1.0]");
}

#[test]
fn branches_may_give_other_lengths_or_nothing() {
    let main = "x: f32[n]; c: bool[]; s = If(c) then_branch=@0 else_branch=@1; \
                k = SequenceLength(s); y = SequenceAt(s,-1); -> k,y";
    Program::new(&[
        main,
        "a = SequenceConstruct(x); -> a",
        "b = SequenceConstruct(x,[7.0,8]); -> b",
    ])
    .gives("[1.0] true", "1 [1.0]")
    .gives("[1.0] false", "2 [7.0,8]");

    let branches = ["a = Optional(x); -> a", "b = Optional(); -> b"];
    let with = |rest: &str| {
        format!("x: f32[n]; c: bool[]; o = If(c) then_branch=@0 else_branch=@1; {rest}")
    };
    Program::new(&[&with("y = OptionalHasElement(o); -> y"), branches[0], branches[1]])
        .gives("[1.0] true", "true")
        .gives("[1.0] false", "false");
    Program::new(&[&with("y = OptionalGetElement(o); -> y"), branches[0], branches[1]])
        .gives("[1.0] true", "[1.0]")
        .fails("[1.0] false", "the optional holds nothing");
    assert_refused(&[&with("-> o"), branches[0], branches[1]], "output `o` may be absent");
}

#[test]
fn at_the_edge_a_sequence_is_a_fixed_number_of_tensors() {
    let graphs = ["x: sequence f32[n]; y = SequenceMap(x) body=@0; -> y", "p; r = Neg(p); -> r"];
    assert_refused(&graphs, "give `--dim x=LENGTH`");
    let text = import(&graphs, &Importer::new().dim("x", 2).dim("x.1.0", 3)).unwrap().to_string();
    for part in [r#"<{x.0.0}xf32> {downhaul.name = "x.0"}"#, r#"<3xf32> {downhaul.name = "y.1"}"#] {
        assert!(text.contains(part), "{text}");
    }
    assert_refused(&["x: f32[n]; y = SplitToSequence(x); -> y"], "a sequence of open length");
    Program::new(&["x: optional f32[n]; y = OptionalGetElement(x); -> y"]).gives("[1.0]", "[1.0]");
}
