# Completes the arguments of likeness in fish. The program itself says what may come next.

function __likeness_ask
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l token (commandline --current-token --cut-at-cursor)
    command likeness __complete $words[2..] "$token" 2>/dev/null
end

function __likeness_words
    set -l kept (commandline --current-token --cut-at-cursor | string match --regex '.*=')
    for line in (__likeness_ask)[2..]
        printf '%s%s\n' "$kept" $line
    end
end

complete --command likeness --no-files --arguments '(__likeness_words)'
complete --command likeness --force-files --condition 'contains files (__likeness_ask)[1]'
