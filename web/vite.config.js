import { svelte } from '@sveltejs/vite-plugin-svelte';
import { defineConfig } from 'vite';

export default defineConfig({
  plugins: [svelte()],
  // Nothing is inlined, since the content security policy allows only files of the server's own.
  build: { outDir: '../dist/console', emptyOutDir: true, assetsInlineLimit: 0 },
});
