import {h, ref} from 'vue';

export default {
  props: ['n'],
  /** @param {{n: string}} props */
  setup({n}) {
    const item = ref();
    fetch(`/api/item/${n}`).then(async response => {
      item.value = await response.json();
      document.title = item.value.name;
    });
    return () => item.value
      ? h('article', [h('h1', item.value.name), h('img', {src: `/photo/${n}`, alt: ''}), item.value.text.map(text => h('p', text))])
      : h('p', 'Loading');
  },
};
