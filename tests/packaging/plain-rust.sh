# Sourced. Leaves the oldest supported Rust, from rustup, in place of .toolchain/.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$(tr : '\n' <<<"$PATH" | grep -v '/\.toolchain/' | paste -sd:)
mkdir -p "$SCRATCH"
cd "$SCRATCH"

oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$checkout/Cargo.toml")
if [[ $(rustc --version) != "rustc $oldest."* ]]; then
  echo "This check needs Rust $oldest on PATH: rustup toolchain install $oldest; export RUSTUP_TOOLCHAIN=$oldest" >&2
  exit 1
fi

export CARGO_TARGET_DIR=$SCRATCH/target
export CARGO_PROFILE_RELEASE_OPT_LEVEL=$OPT_LEVEL
# As the workspace has it. A package has no profile, and would not share the compiled dependencies.
export CARGO_PROFILE_RELEASE_STRIP=debuginfo

# Cargo goes by file dates, and would take another copy's build of our crates for this one's.
forget_our_crates() { rm -rf "$CARGO_TARGET_DIR"/release/.fingerprint/wasmop-*; }
