//! The options that change what a program means, and the checks made while it runs.

use std::hint::black_box;

use downhaul::{Engine, Module, Options, Result, Tensor};

fn on_both(text: &str, options: &Options, inputs: &[Tensor]) -> [Result<Vec<Tensor>>; 2] {
    let module = Module::parse(text).unwrap();
    [Engine::Native, Engine::Reference]
        .map(|engine| module.compile(&options.clone().engine(engine)).unwrap().run(inputs))
}

#[test]
fn a_scatter_can_drop_whole_windows() {
    let text = "func.func @main(%starts: tensor<3xi8>) -> tensor<6xi32> {
      %zeros = stablehlo.constant dense<0> : tensor<6xi32>
      %updates = stablehlo.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
      %0 = \"stablehlo.scatter\"(%zeros, %starts, %updates) ({
      ^bb0(%old: tensor<i32>, %new: tensor<i32>):
        stablehlo.return %new : tensor<i32>
      }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
        : (tensor<6xi32>, tensor<3xi8>, tensor<3x2xi32>) -> tensor<6xi32>
      return %0 : tensor<6xi32>
    }";
    let starts = [Tensor::from_slice([3], &[-1i8, 2, 5]).unwrap()];
    let from_jax = format!("module attributes {{mhlo.num_partitions = 1 : i32}} {{ {text} }}");
    let (partial, whole) = ([2, 0, 3, 4, 0, 5], [0, 0, 3, 4, 0, 0]);
    for (text, options, expected) in [
        (text, Options::new(), partial),
        (text, Options::new().scatter_whole_windows(true), whole),
        (&from_jax, Options::new(), whole),
        (&from_jax, Options::new().scatter_whole_windows(false), partial),
    ] {
        for outputs in on_both(text, &options, &starts) {
            assert_eq!(outputs.unwrap()[0].as_slice::<i32>().unwrap(), expected);
        }
    }
}

#[test]
fn subnormals_are_flushed_on_every_thread_and_only_during_the_run() {
    let text = "func.func @main(%x: tensor<150000xf32>) -> tensor<150000xf32> {
      %root = stablehlo.sqrt %x : tensor<150000xf32>
      %y = stablehlo.multiply %root, %root : tensor<150000xf32>
      return %y : tensor<150000xf32>
    }";
    let tiny = f32::MIN_POSITIVE / 4.0;
    let inputs = [Tensor::from_slice([150_000], &vec![tiny; 150_000]).unwrap()];
    for (flush, expected) in [(true, 0.0), (false, tiny)] {
        let options = Options::new().flush_subnormals(flush).threads(4.try_into().unwrap());
        for outputs in on_both(text, &options, &inputs) {
            let outputs = outputs.unwrap();
            assert!(outputs[0].as_slice::<f32>().unwrap().iter().all(|&y| y == expected));
            assert_eq!((black_box(tiny) * 2.0).to_bits(), 2 * tiny.to_bits());
        }
    }
}

#[test]
fn operands_that_contradict_a_static_shape_fail_the_run() {
    // Each op with the sizes that suit it, and sizes that do not.
    let cases = [
        ("stablehlo.dynamic_reshape %x, %s : (tensor<2x3xf32>, tensor<2xi32>)", [3, 2], [2, 3]),
        ("stablehlo.dynamic_iota %s, dim = 0 : (tensor<2xi32>)", [3, 2], [3, 3]),
        (
            "stablehlo.dynamic_broadcast_in_dim %one, %s, dims = [] : (tensor<f32>, tensor<2xi32>)",
            [3, 2],
            [0, 2],
        ),
        (
            "stablehlo.dynamic_pad %x, %one, %s, %zeros, %zeros : (tensor<2x3xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>)",
            [1, -1],
            [1, 0],
        ),
        (
            "stablehlo.real_dynamic_slice %y, %zeros, %s, %twos : (tensor<6x4xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>)",
            [5, 4],
            [4, 4],
        ),
        (
            "stablehlo.real_dynamic_slice %y, %zeros, %s, %twos : (tensor<6x4xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>)",
            [6, 3],
            [6, 5],
        ),
        (
            "\"stablehlo.dynamic_gather\"(%y, %twos, %s) {dimension_numbers = #stablehlo.gather<offset_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 0>} : (tensor<6x4xf32>, tensor<2xi32>, tensor<2xi32>)",
            [3, 2],
            [2, 2],
        ),
        (
            "stablehlo.rng %first, %second, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<2xi64>)",
            [1, 2],
            [2, 2],
        ),
        (
            "stablehlo.rng %first, %second, %shape, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<2xi64>)",
            [1, 0],
            [1, -1],
        ),
    ];
    for (op, good, bad) in cases {
        let text = format!(
            "func.func @main(%s: tensor<2xi32>) -> tensor<3x2xf32> {{
              %x = stablehlo.iota dim = 1 : tensor<2x3xf32>
              %y = stablehlo.iota dim = 0 : tensor<6x4xf32>
              %one = stablehlo.constant dense<1.0> : tensor<f32>
              %zeros = stablehlo.constant dense<0> : tensor<2xi32>
              %twos = stablehlo.constant dense<2> : tensor<2xi32>
              %shape = stablehlo.constant dense<[3, 2]> : tensor<2xi64>
              %reals = stablehlo.convert %s : (tensor<2xi32>) -> tensor<2xf32>
              %0 = stablehlo.slice %reals [0:1] : (tensor<2xf32>) -> tensor<1xf32>
              %1 = stablehlo.slice %reals [1:2] : (tensor<2xf32>) -> tensor<1xf32>
              %first = stablehlo.reshape %0 : (tensor<1xf32>) -> tensor<f32>
              %second = stablehlo.reshape %1 : (tensor<1xf32>) -> tensor<f32>
              %result = {op} -> tensor<3x2xf32>
              return %result : tensor<3x2xf32>
            }}"
        );
        let run = |sizes: [i32; 2]| {
            on_both(&text, &Options::new().seed(0), &[Tensor::from_slice([2], &sizes).unwrap()])
        };
        let [native, reference] = run(good).map(Result::unwrap);
        assert_eq!(native, reference, "{op}");
        let [native, reference] =
            run(bad).map(|outcome| outcome.unwrap_err().diagnostics()[0].clone());
        assert!(reference.message().ends_with(native.message()), "{native}\n{reference}");
        assert_eq!(native.position(), reference.position());
    }
}

#[test]
fn a_shape_assertion_on_data_fails_the_run_with_its_message() {
    let text = r#"func.func @main(%n: tensor<i32>) {
      %limit = stablehlo.constant dense<4> : tensor<i32>
      %fits = stablehlo.compare LT, %n, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.custom_call @shape_assertion(%fits, %n, %limit) {error_message = "{0} is not below {1}", has_side_effect = true} : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()
      return
    }"#;
    let run = |n: i32| on_both(text, &Options::new(), &[Tensor::from_slice([], &[n]).unwrap()]);
    assert!(run(3).iter().all(Result::is_ok));
    for error in run(7).map(Result::unwrap_err) {
        assert_eq!(error.diagnostics()[0].message(), "7 is not below 4");
    }
}

#[test]
fn the_entry_takes_and_returns_tuples_and_tokens() {
    let text = "func.func @main(%token: !stablehlo.token, %pair: tuple<tensor<?xi32>, tensor<i32>>)
        -> (tensor<?xi32>, !stablehlo.token) {
      %0 = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<?xi32>, tensor<i32>>) -> tensor<?xi32>
      return %0, %token : tensor<?xi32>, !stablehlo.token
    }";
    let [x, y] = [Tensor::from_slice([2], &[1, 2]), Tensor::from_slice([], &[3])]
        .map(|tensor| tensor.unwrap());
    let token = Tensor::from_slice::<bool>([0], &[]).unwrap();
    let cases = [
        (false, vec![x.clone(), y.clone()], vec![x.clone()]),
        (true, vec![token.clone(), x.clone(), y], vec![x, token]),
    ];
    for (keeps, inputs, expected) in cases {
        let types = inputs.iter().map(|input| input.ty().clone());
        for outputs in
            on_both(text, &Options::new().tokens_as_tensors(keeps).input_types(types), &inputs)
        {
            assert_eq!(outputs.unwrap(), expected);
        }
    }
}
