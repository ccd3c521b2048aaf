/**
 * The engine takes `Math.random`'s seed from the host, and there is no host while the build evaluates
 * the top level. Packages call it there, and keep the function, so until a call begins it has a stand-in.
 */

const engine = Math.random;
let called = false;
let state = 1;

Math.random = () => {
  if (called) return engine();
  state = (state * 48271) % 0x7fffffff;
  return state / 0x7fffffff;
};

export function beginCall(): void {
  called = true;
}
