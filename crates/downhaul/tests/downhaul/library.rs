//! The public API.

use std::sync::Arc;
use std::thread;

use downhaul::{ElementType, Engine, Executable, Module, Options, Polymorphic, Tensor, TensorType};
use expect_test::expect;

const DOUBLE: &str = "func.func @double(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = stablehlo.add %x, %x : tensor<?xi32>
  return %y : tensor<?xi32>
}";

fn doublers() -> [Executable; 2] {
    let options = Options::new().input_types([TensorType::new(ElementType::I32, [2])]);
    let module = Module::parse(DOUBLE).unwrap();
    [Engine::Native, Engine::Reference]
        .map(|engine| module.compile(&options.clone().engine(engine)).unwrap())
}

fn pair(x: i32) -> Tensor {
    Tensor::from_slice([2], &[x, -x]).unwrap()
}

#[test]
fn an_executable_runs_on_several_threads_at_once() {
    for double in &doublers() {
        thread::scope(|scope| {
            for x in 0..4 {
                scope.spawn(move || assert_eq!(double.run(&[pair(x)]).unwrap(), [pair(2 * x)]));
            }
        });
    }
}

#[test]
fn run_into_reuses_outputs_and_spares_their_clones() {
    for double in doublers() {
        let mut outputs = double.allocate_outputs().unwrap();
        let address = outputs[0].bytes().as_ptr();
        double.run_into(&[pair(1)], &mut outputs).unwrap();
        assert_eq!(outputs[0].bytes().as_ptr(), address);
        let earlier = outputs.clone();
        double.run_into(&earlier, &mut outputs).unwrap();
        assert_eq!((earlier, outputs), (vec![pair(2)], vec![pair(4)]));
    }
}

#[test]
fn tensors_that_do_not_fit_the_signature_are_refused() {
    let [double, _] = doublers();
    let long = Tensor::from_slice([3], &[1, 2, 3]).unwrap();
    let errors = [
        double.run(&[]).unwrap_err(),
        double.run(std::slice::from_ref(&long)).unwrap_err(),
        double.run_into(&[pair(1)], &mut [long]).unwrap_err(),
    ];
    expect![[r#"
        error[input]: the number of inputs: expected 1, found 0
        error[input]: input `arg0`: expected tensor<2xi32>, found tensor<3xi32>
        error[output]: output `result0`: expected tensor<2xi32>, found tensor<3xi32>
    "#]]
    .assert_eq(&errors.map(|error| format!("{error}\n")).concat());
}

#[test]
fn an_input_is_updated_in_place_unless_something_still_needs_it() {
    let update = |also_returned: &str| {
        let text = format!(
            "func.func @main(%x: tensor<100xi32>, %u: tensor<2xi32>, %i: tensor<i32>)
                -> (tensor<100xi32>, tensor<100xi32>) {{
              %y = stablehlo.dynamic_update_slice %x, %u, %i
                : (tensor<100xi32>, tensor<2xi32>, tensor<i32>) -> tensor<100xi32>
              return %y, {also_returned} : tensor<100xi32>, tensor<100xi32>
            }}"
        );
        Module::parse(text).unwrap().compile(&Options::new()).unwrap()
    };
    for (also_returned, is_shared, second) in [("%y", false, 7), ("%y", true, 7), ("%x", false, 1)]
    {
        let (executable, start) = (update(also_returned), Tensor::from_slice([], &[3]).unwrap());
        let mut inputs = [Tensor::from_slice([100], &[1; 100]).unwrap(), pair(7), start];
        let (address, clone) = (inputs[0].bytes().as_ptr(), is_shared.then(|| inputs[0].clone()));
        let mut outputs = executable.allocate_outputs().unwrap();
        executable.run_reusing(&mut inputs, &mut outputs).unwrap();
        let values = |tensor: &Tensor| tensor.as_slice::<i32>().unwrap()[2..6].to_vec();
        assert_eq!((values(&outputs[0]), values(&outputs[1])[1]), (vec![1, 7, -7, 1], second));
        assert_eq!(outputs.iter().any(|output| output.bytes().as_ptr() == address), !is_shared);
        assert!(clone.is_none_or(|clone| values(&clone) == [1; 4]));
    }
}

#[test]
fn an_input_of_an_open_size_is_updated_in_place_too() {
    let text = "func.func @main(%x: tensor<{n}xi32>, %u: tensor<2xi32>, %i: tensor<i32>) -> tensor<{n}xi32> {
      %y = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<{n}xi32>, tensor<2xi32>, tensor<i32>) -> tensor<{n}xi32>
      return %y : tensor<{n}xi32>
    }";
    let executable = Module::parse(text).unwrap().compile(&Options::new()).unwrap();
    let mut outputs = executable.allocate_outputs().unwrap();
    for length in [500, 5] {
        let ones = Tensor::from_slice([length], &vec![1; length]).unwrap();
        let mut inputs = [ones, pair(7), Tensor::from_slice([], &[3]).unwrap()];
        let address = inputs[0].bytes().as_ptr();
        executable.run_reusing(&mut inputs, &mut outputs).unwrap();
        assert_eq!((outputs[0].shape(), outputs[0].bytes().as_ptr()), (&[length][..], address));
        assert_eq!(outputs[0].as_slice::<i32>().unwrap()[..5], [1, 1, 1, 7, -7]);
    }
}

#[test]
fn a_polymorphic_program_takes_any_shape_and_keeps_its_recent_specializations() {
    let double = Polymorphic::new(Module::parse(DOUBLE).unwrap(), Options::new()).capacity(2);
    let code = |length| double.specialize([&TensorType::new(ElementType::I32, [length])]).unwrap();
    let [two, same] = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| code(2))).map(|thread| thread.join().unwrap())
    });
    assert!(Arc::ptr_eq(&two, &same));
    let three = code(3);
    assert_eq!(code(2).run(&[pair(1)]).unwrap(), [pair(2)]);
    // These share one compilation, which displaces no specialization.
    for length in 5..9 {
        let [ones, twos] = [1, 2].map(|x| Tensor::from_slice([length], &vec![x; length]).unwrap());
        assert_eq!(double.run(&[ones]).unwrap(), [twos]);
    }
    let refused = double.run(&[Tensor::from_slice([1], &[1f32]).unwrap()]).unwrap_err();
    assert_eq!(refused.diagnostics()[0].code(), "input");
    code(4);
    assert!(Arc::ptr_eq(&two, &code(2)));
    assert!(!Arc::ptr_eq(&three, &code(3)));
}
