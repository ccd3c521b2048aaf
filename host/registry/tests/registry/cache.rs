use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::tempdir;
use wasmop_registry::Cache;

const KIB: usize = 1 << 10;
const ROOM_FOR_THREE: u64 = 350 << 10;

fn bytes_on_disk(dir: &Path) -> u64 {
    fs::read_dir(dir.join("v1")).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn any_text_is_a_key_and_entries_outlive_the_process() {
    let dir = tempdir().unwrap();
    let long = "é".repeat(1000);
    let keys = ["", "../../escape", "a/b\0", "lock", &long];
    for key in keys {
        Cache::open(dir.path(), 1 << 20).unwrap().put(key, key.as_bytes()).unwrap();
    }
    let cache = Cache::open(dir.path(), 1 << 20).unwrap();
    for key in keys {
        let path = cache.get(key).unwrap();
        assert_eq!(path.parent().unwrap(), dir.path().join("v1"));
        assert_eq!(fs::read(path).unwrap(), key.as_bytes());
    }
    assert_eq!(cache.get("other"), None);
}

#[test]
fn a_file_is_stored_from_its_start() {
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), 1 << 20).unwrap();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"content").unwrap();
    cache.put_file("key", &file).unwrap();
    assert_eq!(fs::read(cache.get("key").unwrap()).unwrap(), b"content");
}

#[test]
fn the_least_recently_used_entry_goes_first() {
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), ROOM_FOR_THREE).unwrap();
    for key in ["a", "b", "c"] {
        cache.put(key, &[0; 100 * KIB]).unwrap();
    }
    cache.get("a").unwrap();
    cache.put("d", &[0; 100 * KIB]).unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|key| cache.get(key).is_some()), [true, false, true, true]);

    let smaller = Cache::open(dir.path(), 110 << 10).unwrap();
    assert_eq!(["a", "c", "d"].map(|key| smaller.get(key).is_some()), [false, false, true]);
}

#[test]
fn an_entry_larger_than_the_cache_is_refused_and_evicts_nothing() {
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), ROOM_FOR_THREE).unwrap();
    cache.put("small", b"x").unwrap();
    let error = cache.put("large", &vec![0; 400 * KIB]).unwrap_err();
    assert!(error.to_string().contains("--cache-size"), "{error}");
    assert!(cache.get("small").is_some());
}

#[test]
fn a_damaged_entry_is_removed() {
    let damages: [fn(&Path, &Path); 5] = [
        |entry, _| fs::write(entry, b"contenT").unwrap(),
        |entry, _| fs::write(entry, b"cont").unwrap(),
        |entry, _| fs::write(entry.with_extension("sum"), b"").unwrap(),
        |entry, _| fs::remove_file(entry.with_extension("sum")).unwrap(),
        |entry, other| {
            fs::copy(other, entry).unwrap();
            fs::copy(other.with_extension("sum"), entry.with_extension("sum")).unwrap();
        },
    ];
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), 1 << 20).unwrap();
    let other = cache.put("other", b"other").unwrap();
    for damage in damages {
        let entry = cache.put("key", b"content").unwrap();
        damage(&entry, &other);
        assert_eq!(cache.get("key"), None);
        assert!(!entry.exists());
    }
}

#[test]
fn an_open_file_keeps_its_content_when_its_key_is_written_again() {
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), 1 << 20).unwrap();
    let mut open = File::open(cache.put("key", b"first").unwrap()).unwrap();
    cache.put("key", b"second").unwrap();
    let mut content = String::new();
    open.read_to_string(&mut content).unwrap();
    assert_eq!(content, "first");
    assert_eq!(fs::read(cache.get("key").unwrap()).unwrap(), b"second");
}

#[test]
fn the_directory_is_made_private_swept_and_made_again_when_it_is_removed() {
    let dir = tempdir().unwrap();
    let entries = dir.path().join("v1");
    fs::create_dir(&entries).unwrap();
    fs::set_permissions(&entries, Permissions::from_mode(0o777)).unwrap();
    fs::write(entries.join("incoming"), b"left by a killed writer").unwrap();
    let cache = Cache::open(dir.path(), 1 << 20).unwrap();
    assert_eq!(fs::metadata(&entries).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(bytes_on_disk(dir.path()), 0);

    fs::remove_dir_all(&entries).unwrap();
    cache.put("key", b"content").unwrap();
    assert!(cache.get("key").is_some());
}

#[test]
fn a_path_that_cannot_be_a_directory_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let message = Cache::open(file.path(), 1 << 20).unwrap_err().to_string();
    assert!(message.contains(file.path().to_str().unwrap()) && message.contains("--cache-dir"));
}

#[test]
fn concurrent_users_see_only_whole_entries_and_keep_the_bound() {
    let dir = tempdir().unwrap();
    let content = |key: usize| vec![key as u8; (key + 1) * 20 * KIB];
    std::thread::scope(|scope| {
        for user in 0..4 {
            let cache = Cache::open(dir.path(), ROOM_FOR_THREE).unwrap();
            scope.spawn(move || {
                for step in 0..50 {
                    let (written, read) = ((step * 3 + user) % 7, (step + user) % 7);
                    cache.put(&written.to_string(), &content(written)).unwrap();
                    if let Some(found) = cache.get(&read.to_string()).and_then(|path| fs::read(path).ok()) {
                        assert!(found == content(read));
                    }
                }
            });
        }
    });
    assert!((1..=ROOM_FOR_THREE).contains(&bytes_on_disk(dir.path())));
}
