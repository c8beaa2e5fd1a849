//! Ops that pick elements by their values. Each model is compiled once, and run at several sizes.

use downhaul::graph::Importer;

use super::script::{Program, import};

#[test]
fn nonzero_lists_coordinates() {
    Program::new(&["x: f32[m,n]; y = NonZero(x); -> y"])
        .gives("2x3[0.0,1,NaN,-0.0,0,2]", "2x3[0,0,1,1,2,2]")
        .gives("1x1[0.0]", "2x0[]")
        .gives("2x0[.]", "2x0[]");
}

#[test]
fn one_mask_gives_one_size() {
    let script = "x: bool[n]; a = NonZero(x); b = NonZero(x); y = Add(a,b); -> y";
    let text = import(&[script], &Importer::new()).unwrap().to_string();
    assert_eq!(text.matches("downhaul.measure").count(), 1, "{text}");
}

#[test]
fn compress_takes_a_condition_of_any_length() {
    Program::new(&["x: f32[2,n]; c: bool[k]; y = Compress(x,c) axis=1; -> y"])
        .gives("2x3[1.0,2,3,4,5,6] [false,true]", "2x1[2.0,5]")
        .gives("2x1[1.0,2] [true,false]", "2x1[1.0,2]")
        .gives("2x0[.] [false]", "2x0[.]")
        .fails("2x1[1.0,2] [false,true]", "picks element 1");
}

#[test]
fn unique_sorts_or_keeps_the_order() {
    Program::new(&["x: f32[n]; y,f,i,c = Unique(x); -> y,f,i,c"])
        .gives("[2.0,NaN,1,2,NaN]", "[1.0,2,NaN] [2,0,1] [1,2,0,1,2] [1,2,2]")
        .gives("[7.0]", "[7.0] [0] [0] [1]")
        .gives("[.]", "[.] [] [] []");
    Program::new(&["x: i64[m,n]; y,f,i,c = Unique(x) axis=0 sorted=0; -> y,f,i,c"])
        .gives("4x2[2,1,1,9,2,1,1,3]", "3x2[2,1,1,9,1,3] [0,1,3] [0,1,0,2] [2,1,1]")
        .gives("0x2[]", "0x2[] [] [] []");
}

#[test]
fn top_k_takes_a_computed_count() {
    Program::new(&["x: f32[n]; k: i64[1]; y,i = TopK(x,k); -> y,i"])
        .gives("[1.0,3,NaN,3] [3]", "[NaN,3.0,3] [2,1,3]")
        .gives("[1.0] [1]", "[1.0] [0]")
        .gives("[.] [0]", "[.] []")
        .fails("[1.0] [2]", "has 1 elements, not the 2");
}

#[test]
fn suppression_keeps_the_best_boxes_of_each_class() {
    let main =
        "b: f32[1,n,4]; s: f32[1,c,n]; k: i64[1]; y = NonMaxSuppression(b,s,k,[0.5],[0.1]); -> y";
    let boxes = "1x3x4[0.0,0,1,1,1,1.1,0,0.1,5,5,6,6]";
    Program::new(&[main])
        .gives(&format!("{boxes} 1x2x3[0.5,0.9,0.2,0.3,0.3,0.1] [9]"), "3x3[0,0,1,0,0,2,0,1,0]")
        .gives(&format!("{boxes} 1x1x3[0.5,0.2,0.9] [1]"), "1x3[0,0,2]")
        .gives(&format!("{boxes} 1x1x3[0.5,0.2,0.9] [0]"), "0x3[]")
        .gives("1x0x4[.] 1x1x0[.] [5]", "0x3[]");
}

#[test]
fn the_indices_of_a_pool_lead_back_to_its_elements() {
    let main = "x: f32[1,1,m,n]; p,i = MaxPool(x) kernel_shape=[2,2] strides=[2,2]; \
                y = MaxUnpool(p,i) kernel_shape=[2,2] strides=[2,2]; \
                q,j = MaxPool(x) kernel_shape=[2,2] strides=[2,2] storage_order=1; -> i,j,y";
    Program::new(&[main]).gives(
        "1x1x2x4[1.0,5,2,2,5,3,7,2]",
        "1x1x1x2[1,6] 1x1x1x2[2,5] 1x1x2x4[0.0,5,0,0,0,0,7,0]",
    );
}

#[test]
fn each_row_takes_the_matrices_of_its_groups() {
    let main =
        "x: f32[m,2]; g: i64[m,2]; y = GroupedMatMul(x,2x2x1[1.0,1,10,0],g,2x1[0.0,0.5]); -> y";
    Program::new(&[main])
        .gives("2x2[1.0,2,3,4] 2x2[1,0,1,1]", "2x2x1[10.5,3,30.5,30.5]")
        .gives("0x2[.] 0x2[]", "0x2x1[.]")
        .fails("1x2[1.0,2] 1x2[0,2]", "there is no group 2");
}

#[test]
fn a_determinant_picks_its_pivots() {
    Program::new(&["x: f32[b,n,n]; y = Det(x); -> y"])
        .gives("2x2x2[0.0,2,3,1,1,2,2,4]", "[-6.0,0]")
        .gives("1x3x3[0.0,1,0,0,0,2,3,0,0]", "[6.0]")
        .gives("1x0x0[.]", "[1.0]");
}
