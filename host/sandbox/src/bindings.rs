//! The code that wasmtime generates from `wit/`, and the way between its types and the model's.

pub use plugin_world::exports::wasmop::plugin::reconciler;
pub use plugin_world::wasmop::plugin::{clock, cluster, log, random, sources, tools, types};
pub use plugin_world::{Plugin, PluginPre};
pub use tool_world::wasmop::plugin::files;
pub use tool_world::{Tool, ToolPre};
use wasmop_model::interface as ours;
pub use webhooks_world::exports::wasmop::webhooks::{admission, conversion};

mod plugin_world {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "plugin",
        imports: {
            "wasmop:plugin/cluster": async | trappable,
            "wasmop:plugin/sources": async | trappable,
            "wasmop:plugin/tools": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

/// A plugin may lack either interface, so each is looked up by itself.
mod webhooks_world {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package wasmop:host;
            world webhooks {
                export wasmop:webhooks/admission@1.0.0;
                export wasmop:webhooks/conversion@1.0.0;
            }",
        world: "wasmop:host/webhooks",
        exports: { default: async },
    });
}

mod tool_world {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "tool",
        exports: { default: async },
        with: { "wasmop:plugin/types": super::types },
    });
}

/// As `Into`, but it also reaches into lists, options and results. Text and bytes are moved, not copied.
pub trait Convert<T> {
    fn convert(self) -> T;
}

macro_rules! same {
    ($($type:ty),*) => {$(
        impl Convert<$type> for $type {
            fn convert(self) -> Self { self }
        }
    )*};
}

/// Each line is a record with its fields in `{}`, or an enum with its cases in `[]`.
macro_rules! both_ways {
    ($($module:ident::$name:ident $shape:tt)*) => {$(
        both_ways!(@ $module::$name => ours::$name $shape);
        both_ways!(@ ours::$name => $module::$name $shape);
    )*};
    (@ $from:ty => $into:ty { $($field:ident)* }) => {
        impl Convert<$into> for $from {
            fn convert(self) -> $into {
                type Into = $into;
                Into { $($field: self.$field.convert()),* }
            }
        }
    };
    (@ $from:ty => $into:ty [ $($case:ident)* ]) => {
        impl Convert<$into> for $from {
            fn convert(self) -> $into { match self { $(Self::$case => <$into>::$case),* } }
        }
    };
}

macro_rules! variants {
    ($($from:ty => $into:ty { $($case:ident)* })*) => {$(
        impl Convert<$into> for $from {
            fn convert(self) -> $into { match self { $(Self::$case(value) => <$into>::$case(value)),* } }
        }
    )*};
}

same!(String, bool, u64, Vec<u8>);

both_ways! {
    types::Kind { api_version kind }
    types::ObjectName { kind namespace name }
    types::Health { state message }
    types::Object { manifest mode options }
    types::Error { kind message }
    types::Entry { path kind }
    types::HealthState [ Healthy Suspended Progressing Missing Degraded Unknown ]
    types::Mode [ Apply Create Keep Delete Release ]
    types::ErrorKind [ Denied NotFound Invalid Unavailable ]
    types::EntryKind [ File Directory OutsideLink BrokenLink Submodule ]
    reconciler::Description { name version crds permissions finalizes status_writer options }
    reconciler::Child { object health options }
    reconciler::Outcome { name effect message options }
    reconciler::Request { parent config children last_pass options }
    reconciler::Event { warning reason message }
    reconciler::Response { objects status health events requeue_after_millis parent_patch options }
    reconciler::Failure { message permanent status events options }
    reconciler::StatusWriter [ Host Plugin Nobody ]
    reconciler::Effect [ Applied Unchanged Waiting Pruned Refused ]
    cluster::Comparison { exists changed health }
    cluster::ServedKind { kind plural namespaced }
    cluster::Discovery { version kinds }
    sources::Source { kind url options }
    sources::SourceKind [ Git Chart Oci ]
    tools::Mount { path content }
    admission::Review { operation object old_object user dry_run config options }
    admission::Verdict { object refusal warnings options }
}

variants! {
    types::ToolError => ours::ToolError { Failed Needs }
    ours::ToolError => types::ToolError { Failed Needs }
    tools::Content => ours::Content { Tree File }
    ours::Content => tools::Content { Tree File }
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(A::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(A::convert).collect()
    }
}

impl<A: Convert<B>, B, E: Convert<F>, F> Convert<Result<B, F>> for Result<A, E> {
    fn convert(self) -> Result<B, F> {
        self.map(A::convert).map_err(E::convert)
    }
}
