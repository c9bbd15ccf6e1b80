import type { ASTNode } from '@marcbachmann/cel-js';
import { messageOf } from '../../protocol/errors.js';
import type { Problem } from '../diagnostics.js';
import { nearMatch, suggest } from '../near-match.js';
import { compileRegex } from '../regex.js';
import { COMMON_FUNCTIONS, environment, FUNCTION_NAMES } from './environment.js';
import { accessOf, childrenOf, declarationOf, functionNameOf, stringLiteralOf } from './syntax-tree.js';

/** `number` is an integer or a double, whichever the value turns out to be. */
export type StaticType = 'string' | 'int' | 'number' | 'bool' | 'list' | 'map';

/** What is known of a name before any run. */
export interface Known {
  readonly type?: StaticType | undefined;
  /** Absent when its keys are not known until a run. */
  readonly members?: Members | undefined;
  /** The name exists, but cannot be read from here. */
  readonly refusal?: Problem | undefined;
}

export interface Members {
  /** What they are called, in the plural. */
  readonly noun: string;
  get(name: string): Known | undefined;
  /** Those that can be read from here. */
  names(): Iterable<string>;
}

/** Something that an expression reads. `name` is absent when it takes all of `root`, or picks from it as it runs. */
export interface Reference {
  readonly root: string;
  readonly name?: string;
}

export interface Resolution {
  readonly references: Reference[];
  readonly types: Map<ASTNode, StaticType>;
  readonly problems: (Problem & { offset: number })[];
}

export const ESCAPE_FIX = 'If the braces are meant for another program, write {{ "{{" }} for a literal {{.';

/** Looks up every name and function in an expression. */
export function resolveNames(tree: ASTNode, names: Members): Resolution {
  const found: Resolution = { references: [], types: new Map(), problems: [] };

  function visit(node: ASTNode, locals: readonly string[], keyTaken?: string): Known | undefined {
    if (node.op === 'id') {
      if (locals.includes(node.args) || environment.hasVariable(node.args)) return undefined;
      found.references.push(
        keyTaken === undefined ? { root: node.args } : { root: node.args, name: keyTaken },
      );
      return lookUp(node, names, node.args);
    }
    const access = accessOf(node);
    if (access !== undefined) {
      const members = visit(access.parent, locals, access.key)?.members;
      return members && lookUp(node, members, access.key);
    }
    const problem = callProblem(node);
    if (problem !== undefined) found.problems.push({ ...problem, offset: node.start });
    const declared = declarationOf(node);
    for (const child of declared?.outside ?? childrenOf(node)) visit(child, locals);
    if (declared) for (const child of declared.inside) visit(child, [...locals, declared.name]);
    return undefined;
  }

  let hyphenatedUntil = 0;
  function lookUp(node: ASTNode, members: Members, key: string): Known | undefined {
    const known = members.get(key);
    if (known?.type !== undefined) found.types.set(node, known.type);
    if (known !== undefined && known.refusal === undefined) return known;
    if (node.start < hyphenatedUntil) return undefined;
    // `outputs.dump-disk` parses as a subtraction, but it is one slip and not two unknown names.
    const tail = known === undefined ? (/^(?:-\w+)+/.exec(node.input.slice(node.end))?.[0] ?? '') : '';
    hyphenatedUntil = node.end + tail.length;
    found.problems.push({ ...(known?.refusal ?? unknownName(node, members, key, tail)), offset: node.start });
    return undefined;
  }

  visit(tree, []);
  return found;
}

function unknownName(node: ASTNode, members: Members, key: string, tail: string): Problem {
  const message = `\`${node.input.slice(node.start, node.end)}${tail}\` is not defined.`;
  const names = [...members.names()];
  const match = nearMatch(key + tail, names) ?? nearMatch(key, names);
  const parent = accessOf(node)?.parent;
  if (parent !== undefined && match !== undefined) {
    const path = /^[A-Za-z_]\w*$/.test(match) ? `.${match}` : `['${match}']`;
    return { message, fix: `Did you mean \`${node.input.slice(parent.start, parent.end)}${path}\`?` };
  }
  if (parent !== undefined || match !== undefined) return { message, fix: suggest(key, names, members.noun) };
  const owner = names.find((name) => members.get(name)?.members?.get(key) !== undefined);
  if (owner !== undefined) return { message, fix: `Did you mean \`${owner}.${key}\`?` };
  return { message, fix: `${suggest(key, names, members.noun)} Text needs quotes. ${ESCAPE_FIX}` };
}

function callProblem(node: ASTNode): Problem | undefined {
  const name = functionNameOf(node);
  if (name === undefined) return undefined;
  if (!FUNCTION_NAMES.has(name)) {
    const match = nearMatch(name, FUNCTION_NAMES);
    const fix = match ? `Did you mean \`${match}\`?` : `The usual ones are ${COMMON_FUNCTIONS}.`;
    return { message: `there is no function \`${name}\`.`, fix };
  }
  const pattern = name === 'matches' || name === 'capture' ? stringLiteralOf(childrenOf(node)[1]) : undefined;
  try {
    if (pattern !== undefined) compileRegex(pattern);
    return undefined;
  } catch (error) {
    return { message: `${messageOf(error)}.`, fix: `Change the pattern given to ${name}().` };
  }
}
