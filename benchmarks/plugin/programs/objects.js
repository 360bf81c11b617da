// Short-lived trees and closures beside one long-lived tree whose branches are replaced.
function tree(depth) {
  return depth === 0 ? {weight: 1} : {left: tree(depth - 1), right: tree(depth - 1), weight: depth};
}

function weigh(node) {
  return node.left ? node.weight + weigh(node.left) + weigh(node.right) : node.weight;
}

function adder(amount) {
  return function (value) { return value + amount; };
}

function main(rounds) {
  var old = tree(rounds > 1 ? 16 : 10);
  var total = 0;
  for (var round = 0; round < rounds * 20; round++) {
    total += weigh(tree(8));
    var branch = old;
    for (var bit = 0; bit < 8; bit++) branch = (round * 37) >> bit & 1 ? branch.left : branch.right;
    branch.left = tree(7);
    for (var i = 0; i < 200; i++) total = adder(i)(total) % 1000003;
  }
  return total + ' ' + weigh(old);
}
