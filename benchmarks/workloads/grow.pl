# Grows large arrays and strings piece by piece, which Perl does with realloc, and drops them.
my $total = 0;
for my $cycle (1 .. 12) {
    my @texts = map { "" } 1 .. 6;
    my @lists = map { [] } 1 .. 6;
    for my $i (1 .. 200000) {
        $texts[$i % 6] .= "x" x ($i % 200);
        push @{ $lists[$i % 6] }, $i;
    }
    $total += length for @texts;
    $total += @$_ for @lists;
}
print "$total\n";
