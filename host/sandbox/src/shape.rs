//! What a file is, told from its imports and exports without compiling it.

use wasmparser::{Encoding, Parser, Payload};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Plugin,
    Tool,
}

#[derive(Debug, Default)]
pub struct Shape {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Role {
    fn export(self) -> &'static str {
        match self {
            Self::Plugin => "wasmop:plugin/reconciler",
            Self::Tool => "wasmop:plugin/transform",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plugin => "plugin",
            Self::Tool => "tool",
        }
    }
}

impl Shape {
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        if !wasm.starts_with(b"\0asm") {
            return Err("it is not a WebAssembly component; give the .wasm file that the plugin's build made".into());
        }
        let damaged = |error: wasmparser::BinaryReaderError| {
            format!("it is a damaged WebAssembly component ({error}); build it again")
        };
        let (mut shape, mut depth) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.map_err(damaged)? {
                Payload::Version { encoding: Encoding::Module, .. } if depth == 0 => {
                    return Err("it is a core WebAssembly module, not a component; wrap it with `wasmop build`".into());
                }
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        shape.imports.push(import.map_err(damaged)?.name.name.into());
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        shape.exports.push(export.map_err(damaged)?.name.name.into());
                    }
                }
                _ => {}
            }
        }
        Ok(shape)
    }

    pub fn has(&self, role: Role) -> bool {
        self.exports.iter().any(|export| export.split('@').next() == Some(role.export()))
    }

    pub fn check(&self, role: Role) -> Result<(), String> {
        if self.has(role) {
            return Ok(());
        }
        let found = if self.exports.is_empty() { "nothing".into() } else { self.exports.join(", ") };
        let (name, export) = (role.name(), role.export());
        Err(format!(
            "it is a component of another world: a {name} exports {export}, and this exports {found:.300}; build it for the world wasmop:plugin/{name}"
        ))
    }
}
