/* script.h: the shell script that looks at nginx and reloads it, on nginx's own machine.
 * A change is one run of it, so that a lost connection or our own death cannot leave it half done.
 *
 * Its arguments are MODE FILE PIDFILE, and for a change also CKSUM BYTES TEST RELOAD TENTHS DUMP.
 * "look" prints a line of the workers that take requests, a line of those that are finishing
 * theirs, the file's cksum, "writable" or not, and then the file.
 * "change" writes the BYTES on stdin into the file, if it still has that CKSUM, sees that DUMP
 * shows them, and waits TENTHS of a second for new workers. Unless it exits 0, the file is as it
 * was and stderr says why.
 */
#pragma once

extern const char nginx_script[];
