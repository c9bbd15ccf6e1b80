export { default as PlaybookRunner } from './PlaybookRunner.svelte';
