//! Custom calls that a Rust caller registers, on both engines.

use std::sync::{Arc, Mutex};

use downhaul::{CallResult, Config, CustomCall, Engine, Module, Options, Result, Tensor};

const ENGINES: [Engine; 2] = [Engine::Native, Engine::Reference];

fn run(text: &str, options: &Options, engine: Engine, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    Module::parse(text).unwrap().compile(&options.clone().engine(engine))?.run(inputs)
}

fn scalar(x: i32) -> Tensor {
    Tensor::from_slice([], &[x]).unwrap()
}

/// Logs 0, 1, 2, ... for as long as they differ from the input, twice each and once more if odd.
const LOOP: &str = "func.func @main(%n: tensor<i32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %start = stablehlo.create_token : !stablehlo.token
  %end:2 = stablehlo.while(%i = %zero, %token = %start) : tensor<i32>, !stablehlo.token
  cond {
    %more = stablehlo.compare NE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %after = stablehlo.custom_call @log(%token, %i) {has_side_effect = true} : (!stablehlo.token, tensor<i32>) -> !stablehlo.token
    %a = stablehlo.custom_call @log(%n) {has_side_effect = true} : (tensor<i32>) -> tensor<i32>
    %b = stablehlo.custom_call @log(%n) {has_side_effect = true} : (tensor<i32>) -> tensor<i32>
    %odd = stablehlo.and %i, %one : tensor<i32>
    \"stablehlo.case\"(%odd) ({
      stablehlo.return
    }, {
      %minus = stablehlo.negate %i : tensor<i32>
      stablehlo.custom_call @log(%minus) {has_side_effect = true} : (tensor<i32>) -> ()
      stablehlo.return
    }) : (tensor<i32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %after : tensor<i32>, !stablehlo.token
  }
  return
}";

#[test]
fn effects_are_neither_dropped_merged_hoisted_nor_reordered() {
    for engine in ENGINES {
        let log = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&log);
        let options = Options::new().custom_call("log", move |call| {
            seen.lock().unwrap().push(call.operands[0].as_slice::<i32>()?[0]);
            Ok(())
        });
        run(LOOP, &options, engine, &[scalar(3)]).unwrap();
        assert_eq!(*log.lock().unwrap(), [0, 3, 3, 1, 3, 3, -1, 2, 3, 3]);
    }
}

#[test]
fn an_error_or_a_panic_ends_an_endless_loop_and_the_next_run_is_sound() {
    let options = Options::new().custom_call("log", |call| match call.operands[0].as_slice()? {
        [-5] => Err("five is too many".into()),
        [-100] => panic!("out of range"),
        _ => Ok(()),
    });
    for engine in ENGINES {
        let program =
            Module::parse(LOOP).unwrap().compile(&options.clone().engine(engine)).unwrap();
        for (input, message, line) in
            [(-7, "@log failed: five is too many", 18), (-100, "@log panicked: out of range", 11)]
        {
            let error = program.run(&[scalar(input)]).unwrap_err();
            let error = &error.diagnostics()[0];
            assert_eq!((error.code(), error.message()), ("custom-call", message));
            assert_eq!(error.position().unwrap().1, line);
        }
        program.run(&[scalar(2)]).unwrap();
    }
}

#[test]
fn layouts_aliases_and_tuples_are_honoured() {
    let text = "func.func @main(%z: tensor<2x3xcomplex<f32>>, %x: tensor<2x1x2xi32>)
        -> (tuple<tensor<2x3xcomplex<f32>>, tensor<2x3x2xi32>>, tuple<tuple<tensor<2x1x2xi32>>, tensor<0xi1>>) {
      %0 = stablehlo.custom_call @columns(%x, %z) {
        operand_layouts = [dense<[2, 1, 0]> : tensor<3xindex>, dense<[0, 1]> : tensor<2xindex>],
        result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<[0, 2, 1]> : tensor<3xindex>],
        output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 1, operand_tuple_indices = []>]
      } : (tensor<2x1x2xi32>, tensor<2x3xcomplex<f32>>) -> tuple<tensor<2x3xcomplex<f32>>, tensor<2x3x2xi32>>
      %pair = stablehlo.tuple %z, %x : tuple<tensor<2x3xcomplex<f32>>, tensor<2x1x2xi32>>
      %1 = stablehlo.custom_call @nothing(%pair) {
        output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [0, 0], operand_index = 0, operand_tuple_indices = [1]>]
      } : (tuple<tensor<2x3xcomplex<f32>>, tensor<2x1x2xi32>>) -> tuple<tuple<tensor<2x1x2xi32>>, tensor<0xi1>>
      return %0, %1 : tuple<tensor<2x3xcomplex<f32>>, tensor<2x3x2xi32>>, tuple<tuple<tensor<2x1x2xi32>>, tensor<0xi1>>
    }";
    fn columns(call: CustomCall<'_, '_>) -> CallResult {
        assert_eq!(
            (&call.operands[1].ty().shape[..], call.operands[1].layout()),
            (&[2, 3][..], &[0, 1][..])
        );
        call.results[0].as_mut_slice::<[f32; 2]>()?[1][1] = 9.0;
        call.results[1].as_mut_slice()?.iter_mut().zip(0i32..).for_each(|(x, at)| *x = at);
        Ok(())
    }
    let options = Options::new().custom_call("columns", columns).custom_call("nothing", |_| Ok(()));
    let mut z = [0f32, 1.0, 2.0, 3.0, 4.0, 5.0].map(|re| [re, -re]);
    let x = Tensor::from_slice([2, 1, 2], &[1, 2, 3, 4]).unwrap();
    let inputs = [Tensor::from_slice([2, 3], &z).unwrap(), x.clone()];
    z[3][1] = 9.0;
    let expected = [
        Tensor::from_slice([2, 3], &z).unwrap(),
        Tensor::from_slice([2, 3, 2], &[0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11]).unwrap(),
        x,
        Tensor::from_slice::<bool>([0], &[]).unwrap(),
    ];
    for engine in ENGINES {
        assert_eq!(run(text, &options, engine, &inputs).unwrap(), expected);
    }
}

#[test]
fn a_handler_sees_its_configuration() {
    let text = r#"func.func @main() {
      stablehlo.custom_call @see() {backend_config = "\FF\00"} : () -> ()
      stablehlo.custom_call @see() {backend_config = "", mhlo.backend_config = {
        a = 18446744073709551615 : ui64, b = array<f32: 0.5>, c = dense<true> : tensor<2xi1>, d = {e = "é"}
      }} : () -> ()
      return
    }"#;
    let dictionary = |entries: &[(&str, Config)]| {
        Config::Dictionary(entries.iter().map(|entry| (entry.0.into(), entry.1.clone())).collect())
    };
    let expected = [
        Config::Bytes(vec![255, 0]),
        dictionary(&[
            ("a", Config::Int(-1)),
            ("b", Config::List(vec![0.5.into()])),
            ("c", Config::List(vec![Config::Bool(true); 2])),
            ("d", dictionary(&[("e", Config::String("é".into()))])),
        ]),
    ];
    for engine in ENGINES {
        let (sender, seen) = std::sync::mpsc::channel();
        let options =
            Options::new().custom_call("see", move |call| Ok(sender.send(call.config.clone())?));
        run(text, &options, engine, &[]).unwrap();
        assert_eq!(Vec::from_iter(seen.try_iter()), expected);
    }
}

#[test]
fn misuse_of_a_buffer_is_an_error() {
    let text = "func.func @main() -> tensor<i1> {
      %0 = stablehlo.custom_call @flag() : () -> tensor<i1>
      return %0 : tensor<i1>
    }";
    type Handler = fn(CustomCall<'_, '_>) -> CallResult;
    let cases: [(Handler, &str); 2] = [
        (
            |call| Ok(call.results[0].as_mut_slice::<u8>().map(drop)?),
            "@flag failed: expected elements of type ui8, found tensor<i1>",
        ),
        (
            |call| {
                call.results[0].bytes_mut()[0] = 2;
                Ok(())
            },
            "@flag failed: result 0: expected an i1 stored as 0 to 1 at element 0, found 2",
        ),
    ];
    for engine in ENGINES {
        for (handler, message) in cases {
            let error = run(text, &Options::new().custom_call("flag", handler), engine, &[]);
            assert_eq!(error.unwrap_err().diagnostics()[0].message(), message);
        }
    }
}
