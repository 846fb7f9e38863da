<?php

// Runs before every PHP script of a check. It makes PHPUnit go on after a failure, and write a report.

(static function (): void {
    $words = $_SERVER['argv'] ?? [];
    $isRunner = preg_match('/^(phpunit(-[\d.]+)?(\.phar)?|pest)$/', basename($words[0] ?? ''));
    $runsNoTests = preg_grep('/^(--(version|help|list-.*|.*-configuration|.*-version|warm-.*)|-h)$/', $words);
    // A runner that a test starts is part of that test.
    if (!$isRunner || getenv('DEVAGENT_IN_RUNNER') || array_diff($runsNoTests, ['--no-configuration'])) {
        return;
    }
    putenv('DEVAGENT_IN_RUNNER=1');
    $_SERVER['DEVAGENT_IN_RUNNER'] = $_ENV['DEVAGENT_IN_RUNNER'] = '1';
    $report = __DIR__ . '/reports/' . (getenv('DEVAGENT_STEP') ?: 'check') . '-' . uniqid(getmypid() . '-');
    // If the runner ends early, this is what is left.
    file_put_contents("$report.phpunit", '');

    // Takes an option off the command line, and gives its value.
    $take = static function (string $pattern) use (&$words): ?string {
        foreach ($words as $at => $word) {
            if (preg_match("/^($pattern)(=(.*))?$/", $word, $match)) {
                $taken = array_splice($words, $at, isset($match[3]) ? 1 : 2);
                return $match[3] ?? $taken[1] ?? null;
            }
        }
        return null;
    };
    $words = array_values(preg_grep('/^--stop-on-/', $words, PREG_GREP_INVERT));
    $take('--log-junit');
    $options = ['--log-junit', "$report.phpunit"];

    // PHPUnit selects by class, so each wanted file must hold a class of its own name that can run.
    $files = file(__DIR__ . '/files', FILE_IGNORE_NEW_LINES);
    $classes = [];
    foreach ($files as $file) {
        $class = preg_quote(basename($file, '.php'), '/');
        if (preg_match("/^(final )?class $class\\b/m", file_get_contents($file))) {
            $classes[] = $class;
        }
    }
    if ($classes && count($classes) === count($files) && !preg_grep('/^--filter/', $words)) {
        array_push($options, '--filter', '/\b(' . implode('|', $classes) . ')::/');
    }

    // No option overrides a configuration that stops at a failure. Its paths are relative, so the copy lies beside it.
    $given = $take('-c|--configuration');
    $isFile = $given !== null && !is_dir($given);
    $candidates = $isFile ? [$given] : array_map(static function (string $name) use ($given): string {
        return ($given ?? '.') . "/$name";
    }, ['phpunit.xml', 'phpunit.dist.xml', 'phpunit.xml.dist']);
    $found = in_array('--no-configuration', $words, true) ? false : current(array_filter($candidates, 'is_file'));
    $settings = $found ? file_get_contents($found) : '';
    $text = preg_replace('/\sstopOn\w+\s*=\s*(["\'])(true|1)\1/', '', $settings, -1, $stops);
    $copy = $stops ? realpath(dirname($found)) . '/.phpunit-' . getmypid() . '.xml' : null;
    if ($copy !== null) {
        file_put_contents($copy, $text);
    }
    if (($copy ?? $given) !== null) {
        array_push($options, '--configuration', $copy ?? $given);
    }

    array_splice($words, 1, 0, $options);
    $GLOBALS['argv'] = $_SERVER['argv'] = $words;
    $GLOBALS['argc'] = $_SERVER['argc'] = count($words);

    $process = getmypid();
    register_shutdown_function(static function () use ($report, $copy, $process): void {
        if (getmypid() !== $process) {
            return;
        }
        if ($copy !== null) {
            @unlink($copy);
        }
        // PHPUnit gives up at the first file that does not load, which is then the last that was included.
        $hasBegun = class_exists('PHPUnit\Framework\TestResult', false)
            || class_exists('PHPUnit\Framework\TestRunner', false);
        $tests = preg_grep('~^(?!.*/(vendor|PHPUnit)/).*Test\.php$~', get_included_files());
        clearstatcache();
        if (!$hasBegun && $tests && filesize("$report.phpunit") === 0) {
            $file = ['name' => end($tests), 'status' => 'failed', 'message' => error_get_last()['message'] ?? ''];
            file_put_contents("$report.json", json_encode(['testResults' => [$file]], JSON_INVALID_UTF8_SUBSTITUTE));
            unlink("$report.phpunit");
        }
    });
})();
