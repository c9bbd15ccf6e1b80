import { mount } from 'svelte';
import { ADDRESSES } from '../runner/addresses';
import '../runner/theme.css';
import { addresses } from './addresses';
import App from './App.svelte';

mount(App, { target: document.body, context: new Map([[ADDRESSES, addresses]]) });
