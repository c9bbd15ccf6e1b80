const contender = import(`../contenders/${process.argv[2]}.js`);

function memory() {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  return { live: heapUsed + external, rss };
}

process.on('disconnect', () => process.exit(1));
process.on('message', async ({ task, args }) => {
  const result = await { memory, ...(await contender) }[task](args);
  if (task === 'close') process.exit(0);
  process.send({ result });
});
