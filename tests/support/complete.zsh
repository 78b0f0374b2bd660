# complete.zsh FOLDER LINE: presses Tab after LINE in a real zsh that has FOLDER's completions, and prints each
# match as <<MATCH>>.
zmodload zsh/zpty

export FOLDER=$1 LINE=$2 TERM=xterm SETUP='
fpath=($FOLDER $fpath)
autoload compinit && compinit -u -D
compadd() {
	local -a found
	(( ${@[(I)-[ODA]]} )) || builtin compadd -O found "$@"
	(( $#found )) && print -l -- "<<"${^found}">>"
	builtin compadd "$@"
}
unsetopt auto_list
zle-line-init() {
	LBUFFER=$LINE
	zle complete-word
	print FINISHED
}
zle -N zle-line-init
'
zpty shell zsh -f -i
zpty -w shell 'eval $SETUP'
zpty -r shell output '*FINISHED*'
zpty -d shell
print -r -- $output
