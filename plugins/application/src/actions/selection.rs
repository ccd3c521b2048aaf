//! Objects as a user names them in an argument.

use crate::api::{Selection, Status};
use crate::resource::Key;

/// From `KIND[.GROUP][/NAMESPACE]/NAME`, separated by commas.
pub fn parse(argument: &str, names: &str, status: &Status) -> Result<Vec<Selection>, String> {
    let keys: Vec<_> = status.resources.iter().filter(|resource| !resource.hook).map(|it| it.key()).collect();
    let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| find(name, &keys).map_err(|why| format!("{argument}: `{name:.300}` {why}"))).collect()
}

fn find(text: &str, keys: &[Key]) -> Result<Selection, String> {
    let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] => (kind, None, name),
        [kind, namespace, name] => (kind, Some(namespace), name),
        _ => return Err("is not KIND/NAME or KIND.GROUP/NAMESPACE/NAME".into()),
    };
    let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group)));
    let fits = |key: &&Key| {
        key.name == name
            && key.kind.eq_ignore_ascii_case(kind)
            && group.is_none_or(|group| group == key.group)
            && namespace.is_none_or(|namespace| namespace == key.namespace)
    };
    match (&keys.iter().filter(fits).collect::<Vec<_>>()[..], namespace) {
        ([only], _) => Ok((*only).into()),
        // Another revision may have it. The sync checks that.
        ([], Some(namespace)) => Ok(Selection {
            group: group.unwrap_or_default().into(),
            kind: kind.into(),
            name: name.into(),
            namespace: namespace.into(),
        }),
        ([], None) => Err("is not in status.resources; name one that is, or give KIND.GROUP/NAMESPACE/NAME".into()),
        (several, _) => {
            let names: Vec<_> =
                several.iter().map(|key| format!("{}.{}/{}/{name}", key.kind, key.group, key.namespace)).collect();
            Err(format!("could be {}; say which", names.join(" or ")))
        }
    }
}
