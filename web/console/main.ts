import { mount } from 'svelte';
import '../runner/theme.css';
import App from './App.svelte';

mount(App, { target: document.body });
