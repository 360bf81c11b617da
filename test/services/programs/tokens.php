<?php
// Strings made by the core are freed by extensions, and the other way round.
$sum = 0;
$accents = 0;
for ($i = 0; $i < 3000; $i++) {
    foreach (token_get_all("<?php f($i, 'x');") as $token) {
        if (is_array($token) && ctype_digit($token[1])) {
            $sum += (int) $token[1];
        }
    }
    $accents += strlen(iconv('UTF-8', 'ISO-8859-2', "\u{e9}"));
}
echo "$sum $accents\n";
fgets(STDIN);
