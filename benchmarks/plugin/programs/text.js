// Counts, sorts and serialises words.
var seed = 1;

function word() {
  var letters = '';
  do {
    seed = seed * 16807 % 2147483647;
    letters += String.fromCharCode(97 + seed % 26);
  } while (letters.length < 2 || seed % 3);
  return letters;
}

function main(rounds) {
  var counts = {};
  var digest = 0;
  for (var round = 0; round < rounds; round++) {
    var words = [];
    for (var i = 0; i < 4000; i++) words.push(word());
    var text = words.join(' ').replace(/[aeiou]{2}/g, function (pair) { return pair.toUpperCase(); });
    var rows = text.split(' ').map(function (each) {
      counts[each] = (counts[each] || 0) + 1;
      return {word: each, count: counts[each]};
    });
    rows = JSON.parse(JSON.stringify(rows));
    var sorted = rows.map(function (row) { return row.word + row.count; }).sort();
    digest = (digest * 31 + sorted.indexOf(rows[0].word + rows[0].count)) % 1000003;
  }
  return digest + ' ' + Object.keys(counts).length;
}
