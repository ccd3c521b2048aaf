/** The compilers, installed once for each user and lock file. */

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** A mistake that the user can mend, which is shown without a stack. */
export class BuildError extends Error {}

/** Gives the folder that holds their `node_modules`. It is complete or absent, also when two builds run at once. */
export function toolchain() {
  const { WASMOP_TOOLCHAINS, XDG_CACHE_HOME } = process.env;
  const toolchains = resolve(
    WASMOP_TOOLCHAINS || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "wasmop-toolchains"),
  );
  const lock = readFileSync(join(import.meta.dirname, "package-lock.json"));
  const folder = join(toolchains, `jco-${createHash("sha256").update(lock).digest("hex").slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  console.error(`Installing jco, componentize-js and esbuild in ${folder}`);
  mkdirSync(toolchains, { recursive: true });
  const partial = mkdtempSync(join(toolchains, "partial-"));
  try {
    for (const file of ["package.json", "package-lock.json"])
      copyFileSync(join(import.meta.dirname, file), join(partial, file));
    const npm = spawnSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], {
      cwd: partial,
      stdio: ["ignore", 2, 2],
    });
    if (npm.error)
      throw new BuildError("building a TypeScript plugin needs npm; install it with Node.js from https://nodejs.org/");
    if (npm.status !== 0) throw new BuildError("npm could not install jco, componentize-js and esbuild");
    renameSync(partial, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return folder;
}
