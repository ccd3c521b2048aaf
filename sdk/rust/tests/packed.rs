use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, Target, Tree, testing};

fn reconcile(_: &Parent<Value, Value>, _: &Context) -> Result<Response<Value>> {
    Ok(Response::new().status(json!({"files": Tree::packed().entries("", true)?.len()})))
}

fn describe(description: &mut Description, target: Target, _: Value) -> Result<()> {
    let own = String::from_utf8_lossy(&Tree::packed().read("about/kind")?).into_owned();
    description.options["for"]["kind"] = json!(target.map_or(&*own, |(_, kind)| kind));
    Ok(())
}

fn plugin() -> Plugin {
    Plugin::for_existing("a.test/v1", "", reconcile).amend_for(describe)
}

#[test]
fn packed_files_are_read_while_describing_and_reconciling() {
    let kind = |target| plugin().describe(target, &json!({})).map(|found| found.options["for"]["kind"].clone());
    testing::pack(&[]);
    assert!(kind(None).is_err());
    testing::pack(&[("about/kind", "Cache")]);
    assert_eq!(kind(None).unwrap(), "Cache");
    assert_eq!(kind(Some(("a.test/v1", "Other"))).unwrap(), "Other");
    let response = testing::Call::new(plugin(), json!({"metadata": {"name": "a"}, "spec": {}})).reconcile().unwrap();
    assert_eq!(response.status, Some(json!({"files": 2})));
}
