// A shop with a router, a JSON API and a list that scrolls without end.
import {createApp, h, onMounted, ref} from 'vue';
import {createRouter, createWebHistory, RouterLink, RouterView} from 'vue-router';

/** @param {string} to @param {string} text */
const link = (to, text) => h(RouterLink, {to}, () => text);

const List = {
  setup() {
    const items = ref([]), end = ref();
    let next = '/api/list/0';
    onMounted(() => new IntersectionObserver(async ([{isIntersecting}]) => {
      if (!isIntersecting || !next) return;
      const url = next;
      next = '';
      const batch = await (await fetch(url)).json();
      items.value.push(...batch.items);
      next = batch.next;
    }).observe(end.value));
    return () => [h('h1', 'All items'), h('ul', items.value.map(n => h('li', link(`/item/${n}`, `Item ${n}`)))), h('div', {ref: end})];
  },
};

const routes = [{path: '/', component: List}, {path: '/item/:n', component: () => import('./item.js'), props: true}];
createApp(() => [h('nav', link('/', 'Shop')), h('main', h(RouterView))])
  .use(createRouter({history: createWebHistory(), routes}))
  .mount('#app');
