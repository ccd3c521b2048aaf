//! The plugins of `docs/recipes.md`. They share one component so that they build once, and the
//! Reconciler's `config.recipe` chooses among them. A project of your own needs none of this file.

mod decorator;
mod dependency;
mod fan_out;
mod password;
mod rolling_update;
mod takeover;
mod tenant;

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, Target};

#[derive(Deserialize)]
struct Config {
    recipe: String,
}

macro_rules! recipes {
    ($($name:ident),*) => {
        fn describe(description: &mut Description, target: Target, config: Config) -> Result<()> {
            let plugin = match config.recipe.as_str() {
                $(stringify!($name) => $name::plugin(),)*
                other => return Err(unknown(other)),
            };
            *description = plugin.named("recipes", env!("CARGO_PKG_VERSION")).describe(target, &json!({}))?;
            Ok(())
        }

        fn reconcile(_: &Parent, context: &Context) -> Result<Response> {
            match context.config::<Config>()?.recipe.as_str() {
                $(stringify!($name) => $name::reconcile(&Parent::deserialize(context.parent_json())?, context),)*
                other => Err(unknown(other)),
            }
        }
    };
}

recipes!(decorator, dependency, fan_out, password, rolling_update, takeover, tenant);

fn unknown(recipe: &str) -> Failure {
    Failure::permanent(format!("config.recipe: there is no recipe {recipe}; name a file of src/"))
}

wasmop_sdk::plugin!(Plugin::for_existing("example.com/v1", "Recipe", reconcile).amend_for(describe));
