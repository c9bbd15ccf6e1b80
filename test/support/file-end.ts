/** What to close when the present test file ends. A module that files share cannot use `afterAll`, since it loads only once. */
export const atFileEnd: (() => Promise<unknown>)[] = [];
