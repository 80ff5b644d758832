// Fills pages with blocks, as a typesetter would: paragraphs and tables break, notes stay with their marks.
async function paginate({blocks, columns, heads, numbering, notesAside, repeatHead}) {
  await Promise.all([...document.fonts].map(font => font.load()));
  const made = {furniture: [], splitTables: []};
  const add = (parent, tag, name, html = '') => {
    const element = parent.appendChild(document.createElement(tag));
    element.className = name;
    element.innerHTML = html;
    return element;
  };
  let page, column, text, notes, chapter = heads.title;
  function nextColumn() {
    if (!page || page.querySelectorAll('.column').length === columns) {
      const number = document.querySelectorAll('.page').length + 1;
      page = add(document.body, 'div', `page ${number % 2 ? 'odd' : 'even'}`);
      add(page, 'div', 'body');
      const head = heads.byChapter && number % 2 ? chapter : heads.title;
      const parts = {folio: numbering.replace('N', number + heads.firstPage), ...(number > 1 && {head})};
      for (const [name, words] of Object.entries(parts)) {
        add(page, 'div', name).textContent = words;
        made.furniture.push([number, words]);
      }
    }
    column = add(page.firstChild, 'div', 'column');
    text = add(column, 'div', 'text');
    notes = add(column, 'div', notesAside ? 'aside' : 'notes');
  }
  const overflows = () => column.scrollHeight > column.clientHeight + 2 || column.scrollWidth > column.clientWidth + 2;
  function most(count, fill) {
    let [low, high] = [0, count];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      fill(middle);
      [low, high] = overflows() ? [low, middle - 1] : [middle, high];
    }
    fill(low);
    return low;
  }
  nextColumn();
  blocks.forEach((block, index) => {
    if (block.tag === 'h2') chapter = block.plain;
    let parts = block.parts, first = true;
    while (parts.length) {
      const element = add(text, block.tag, first ? '' : 'continued'), before = notes.innerHTML;
      const head = block.tag === 'table' && (first || repeatHead) ? block.head : '';
      let count = most(parts.length, count => {
        element.innerHTML = count ? head + parts.slice(0, count).map(part => part.html).join('') : '';
        notes.innerHTML = before + parts.slice(0, count).map(part => part.note || '').join('');
      });
      if (/^h\d/.test(block.tag)) {  // a heading is never last in its column
        const room = add(text, 'p', '', 'あ<br>あ<br>あ');
        if (overflows() && text.children.length > 2) count = 0;
        room.remove();
      }
      if (!count) {
        if (text.children.length === 1) throw new Error(`block ${index} fits no column`);
        element.remove();
      }
      parts = parts.slice(count);
      if (parts.length) {
        if (count && block.tag === 'table') made.splitTables.push(index);
        if (count) element.classList.add('broken');
        first &&= !count;
        nextColumn();
      }
    }
  });
  return {...made, pages: document.querySelectorAll('.page').length};
}
