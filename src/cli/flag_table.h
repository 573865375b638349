/* Every flag, in the order of the help: its id, then the fields of its cli_flag. Define CLI_FLAG first. */
CLI_FLAG(PREFIX, .name = "prefix", .value = "FOLDER", .may_be_empty = true,
         .help = "put the files in this folder of the store")
CLI_FLAG(INCLUDE, .name = "include", .value = "GLOB", .repeats = true,
         .help = "take only what matches (may repeat)")
CLI_FLAG(EXCLUDE, .name = "exclude", .value = "GLOB", .repeats = true,
         .help = "leave out what matches (may repeat)")
CLI_FLAG(EXCLUDE_FROM, .name = "exclude-from", .value = "LIST", .repeats = true,
         .help = "leave out the listed paths of the store")
CLI_FLAG(ATTRIBUTES, .name = "attributes", .value = "TABLE",
         .help = "label the files from CSV, JSON or Parquet")
CLI_FLAG(PATH_COLUMN, .name = "path-column", .value = "NAME",
         .help = "the column of TABLE that names the file")
CLI_FLAG(PATH_TEMPLATE, .name = "path-template", .value = "TEXT",
         .help = "build the path from columns, as in train/{id}.jpg")
CLI_FLAG(PATH_ROOT, .name = "path-root", .value = "FOLDER",
         .help = "drop this folder from the start of a TABLE's paths")
CLI_FLAG(GATHER, .name = "gather", .help = "make lists of several rows for one file")
CLI_FLAG(QUOTES, .name = "quotes", .value = "text|csv",
         .help = "whether a TABLE's quotes are text, or wrap cells as in CSV")
CLI_FLAG(MIRROR, .name = "mirror", .help = "also remove what the sources lack")
CLI_FLAG(CHECKSUM, .name = "checksum", .help = "find changed files by their bytes, not their times")
CLI_FLAG(LINKS, .name = "links", .value = "keep|follow", .help = "store symbolic links, or what they lead to")
CLI_FLAG(UNPACK, .name = "unpack", .help = "add the files in tar, zip, 7z and Parquet, in their place")
CLI_FLAG(UNPACK_LIMIT, .name = "unpack-limit", .value = "SIZE",
         .help = "the most from one archive (default: 100 times its size, or 1G)")
CLI_FLAG(UNPACK_INTO_FOLDERS, .name = "unpack-into-folders",
         .help = "unpack each archive into a folder of its name")
CLI_FLAG(NAME_ENCODING, .name = "name-encoding", .value = "NAME",
         .help = "of the names in archives, such as cp437 or shift_jis")
CLI_FLAG(COMPRESS, .name = "compress", .value = "auto|none",
         .help = "compress what compresses well (default), or nothing")
CLI_FLAG(FORCE, .name = "force", .letter = 'f', .help = "replace files at DEST, or push an emptied FOLDER")
CLI_FLAG(SWITCH, .name = "switch", .help = "let FOLDER follow another branch than it does")
CLI_FLAG(RESELECT, .name = "reselect", .help = "forget the PATHs and the filter that FOLDER follows")
CLI_FLAG(RECURSIVE, .name = "recursive", .letter = 'r', .help = "every file below a folder")
CLI_FLAG(LONG, .name = "long", .letter = 'l',
         .help = "show more: modes, sizes and times, or what has changed")
CLI_FLAG(RANGE, .name = "range", .value = "OFFSET:LENGTH",
         .help = "only these bytes; without LENGTH, up to the end")
CLI_FLAG(FROM, .name = "from", .value = "LIST", .repeats = true,
         .help = "read paths, one a line, from a file or - for standard input")
CLI_FLAG(NULL, .name = "null", .letter = '0', .help = "paths end in NUL, not in a line break")
CLI_FLAG(WHERE, .name = "where", .value = "KEY=VALUE", .repeats = true,
         .help = "only files with this attribute (may repeat: all must hold)")
CLI_FLAG(FILTER, .name = "filter", .value = "EXPR",
         .help = "only files that meet a SQL condition, such as \"score > 0.8\"")
CLI_FLAG(ENCODING, .name = "encoding", .value = "NAME",
         .help = "of a TABLE or LIST, such as cp1251 or shift_jis")
CLI_FLAG(IGNORE_MISSING, .name = "ignore-missing", .help = "let paths pass that name nothing")
CLI_FLAG(SPECIAL_BITS, .name = "special-bits", .help = "also restore set-user-ID and set-group-ID")
CLI_FLAG(CHANGED, .name = "changed", .value = "erase|keep",
         .help = "what to do with files that met --filter only earlier")
CLI_FLAG(COPIES, .name = "copies", .value = "erase|keep",
         .help = "what to do with other files that have the same bytes")
CLI_FLAG(NO_MOVES, .name = "no-moves", .help = "show a move as a change at each of its two paths")
CLI_FLAG(SUMMARY, .name = "summary", .help = "only count the changes")
CLI_FLAG(DELETE, .name = "delete", .letter = 'd', .help = "delete the tag, branch or column")
CLI_FLAG(FAST_FORWARD, .name = "fast-forward", .help = "move NAME on to REF, if that loses no commit")
CLI_FLAG(PREFER, .name = "prefer", .value = "ours|theirs",
         .help = "settle conflicts for this branch or folder, or for the other side")
CLI_FLAG(BASE, .name = "base", .value = "REF", .help = "compare with this, not with where the two parted")
CLI_FLAG(OLDER_THAN, .name = "older-than", .value = "AGE",
         .help = "expire versions superseded this long ago (default: 7d)")
CLI_FLAG(UNCOMMITTED_OLDER_THAN, .name = "uncommitted-older-than", .value = "AGE",
         .help = "remove uncommitted objects this old (default: 1d)")
CLI_FLAG(ABSENT, .name = "absent", .value = "LIST", .repeats = true,
         .help = "instead, prove that these paths are erased")
CLI_FLAG(YES, .name = "yes", .letter = 'y', .help = "do not ask")
CLI_FLAG(FOREGROUND, .name = "foreground", .help = "stay until it is unmounted, and print read errors")
CLI_FLAG(ALLOW_OTHER, .name = "allow-other", .help = "let other users in, as far as the files' modes do")
CLI_FLAG(AT, .name = "at", .value = "REF", .help = "read this version, tag, branch or time, not main")
CLI_FLAG(BRANCH, .name = "branch", .value = "NAME", .help = "work on this branch, not on main")
CLI_FLAG(MESSAGE, .name = "message", .letter = 'm', .value = "TEXT", .may_be_empty = true,
         .help = "describe the commit")
CLI_FLAG(DRY_RUN, .name = "dry-run", .letter = 'n', .help = "show what would change, and write nothing")
CLI_FLAG(SINGLE_WRITER, .name = "single-writer",
         .help = "nobody else writes: allow a server without conditional writes")
CLI_FLAG(ANONYMOUS, .name = "anonymous", .help = "send no credentials, as for a public bucket")
CLI_FLAG(JSON, .name = "json", .help = "print JSON, one object a line")
CLI_FLAG(QUIET, .name = "quiet", .letter = 'q', .help = "print no progress bar and no summary")
CLI_FLAG(STATS, .name = "stats", .help = "end standard error with requests and bytes, as JSON")
CLI_FLAG(HELP, .name = "help", .letter = 'h', .help = "show this help")
CLI_FLAG(VERSION, .name = "version", .help = "show the release")
