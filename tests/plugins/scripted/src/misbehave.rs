use std::hint::black_box;

use wasmop_sdk::Level;
use wasmop_sdk::prelude::*;

pub fn perform(how: &str, response: Response, context: &Context) -> Response {
    let config_map = |name: String, data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    match how {
        "trap" => panic!("the script asked for a trap"),
        "spin" => loop {
            black_box(());
        },
        "grow" => loop {
            black_box(vec![1_u8; 1 << 20].leak());
        },
        "recurse" => response.status(json!(recurse(0))),
        "flood" => loop {
            context.log(Level::Info, &"flood ".repeat(100), &[]);
        },
        "calls" => loop {
            black_box(context.cluster().get_kind::<Value>("v1", "ConfigMap", "anything").is_ok());
        },
        // The host's own tests return a real gigabyte from a few bytes of WAT; Rust must own what it returns.
        "gigabyte" => response.apply(config_map("huge".into(), json!({"text": "x".repeat(1 << 30)}))),
        "nest" => {
            response.apply(config_map("deep".into(), (0..200).fold(json!({}), |inner, _| json!({"inner": inner}))))
        }
        "many" => {
            (0..5000).fold(response, |response, index| response.apply(config_map(format!("many-{index}"), json!({}))))
        }
        _ => response,
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
