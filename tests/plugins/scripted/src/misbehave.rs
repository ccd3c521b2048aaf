use std::hint::black_box;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use wasmop_sdk::Level;
use wasmop_sdk::prelude::*;

static IN_ZEROED_MEMORY: AtomicU32 = AtomicU32::new(0);
static IN_DATA: AtomicU32 = AtomicU32::new(7);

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
        "remember" => response
            .status(json!({"counters": [IN_ZEROED_MEMORY.fetch_add(1, Relaxed), IN_DATA.fetch_add(1, Relaxed)]})),
        _ => response,
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
