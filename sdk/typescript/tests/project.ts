/** Projects as users have them, in temporary folders. */

import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";

export const SDK = dirname(import.meta.dirname);

/** The template with these files, and the SDK linked as `npm install` links it. */
export function project(t: TestContext, files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), "wasmop-test-"));
  t.after(() => rmSync(folder, { recursive: true }));
  cpSync(join(SDK, "template"), folder, { recursive: true });
  mkdirSync(join(folder, "node_modules/@wasmop"), { recursive: true });
  symlinkSync(SDK, join(folder, "node_modules/@wasmop/sdk"));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}
