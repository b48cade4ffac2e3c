' What the ribbon's buttons do. Python answers each with a table, or with a message to show.
Option Explicit

Private Const MENU_NAMESPACE As String = "http://schemas.microsoft.com/office/2009/07/customui"

Public Sub Perform(ByVal action As String, ByVal choice As String)
    On Error GoTo failed
    Formulas.Python.EndPause
    Select Case action
    Case "market"
        Paint Ask("market", Array(SelectedValues(), TakenNames()))
    Case "calibrate"
        Paint Ask("calibrate", Array(choice, SelectedValues(), TakenNames()))
    Case "template"
        If ActiveWorkbook Is Nothing Then Workbooks.Add
        Paint Ask("template", Array(choice, TakenNames()))
    Case "explain"
        Explain
    Case "example"
        OpenWorkbook Ask("example", Array(choice))
    Case "why"
        Ask "choices", Array("example")
    End Select
    Exit Sub
failed:
    MsgBox Err.Description, vbExclamation, "MinMC"
End Sub

' A ribbon menu with a button for each of the models or examples that `action` can take.
Public Function MenuFor(ByVal action As String) As String
    Dim choices As Variant, items As String, i As Long
    On Error GoTo failed
    choices = Ask("choices", Array(action))
    For i = 1 To UBound(choices, 1)
        items = items & MenuItem(action & "." & i, choices(i, 0))
    Next i
failed:
    If items = "" Then items = MenuItem("why." & action, "Python did not answer. Why?")
    MenuFor = "<menu xmlns=""" & MENU_NAMESPACE & """>" & items & "</menu>"
End Function

Private Function MenuItem(ByVal controlId As String, ByVal choice As String) As String
    Dim quoted As String
    quoted = """" & Replace(Replace(Replace(choice, "&", "&amp;"), "<", "&lt;"), """", "&quot;") & """"
    MenuItem = "<button id=""" & controlId & """ label=" & quoted & " tag=" & quoted & " onAction=""MinMCButton""/>"
End Function

Private Function Ask(ByVal procedure As String, arguments As Variant) As Variant
    Dim result As Variant
    If procedure = "example" Or procedure = "choices" Then
        ' The examples have a date system of their own.
        result = Formulas.Python.Ask(procedure, arguments)
    Else
        result = Formulas.Ask(procedure, arguments)
    End If
    If Not IsArray(result) Then Refuse result
    Formulas.RestoreErrors result
    Ask = result
End Function

Private Sub Paint(steps As Variant)
    Dim painter As New PagePainter, failure As String
    failure = painter.Paint(ActiveWorkbook, steps)
    If failure <> "" Then Refuse failure
End Sub

' The values of each selected area. One cell stands for the block around it.
Private Function SelectedValues() As Variant
    Dim values As New Collection, area As Range
    If TypeName(Selection) <> "Range" Then Refuse "Select the quotes with their headers."
    For Each area In Selection.Areas
        If area.CountLarge = 1 Then
            values.Add Formulas.ValuesOf(area.CurrentRegion)
        Else
            values.Add Formulas.ValuesOf(area)
        End If
    Next area
    SelectedValues = ArrayOf(values)
End Function

Private Function TakenNames() As Variant
    Dim taken As New Collection, item As Variant, table As Variant
    For Each item In ActiveWorkbook.Sheets
        taken.Add item.Name
    Next item
    For Each item In ActiveWorkbook.Names
        taken.Add item.Name
    Next item
    For Each item In ActiveWorkbook.Worksheets
        For Each table In item.ListObjects
            taken.Add table.Name
        Next table
    Next item
    TakenNames = ArrayOf(taken)
End Function

Private Sub Explain()
    Dim cell As Range, whole As Range, calls As Variant
    If TypeName(Selection) <> "Range" Then Refuse "Select a cell."
    Set cell = ActiveCell
    Set whole = FormulaAround(cell)
    calls = ArrayOf(Formulas.CallsOf(whole))
    MsgBox Formulas.Ask("explain", Array(calls, cell.Row - whole.Row, cell.Column - whole.Column, cell.Value2)), vbInformation, "MinMC"
End Sub

' The range that holds the formula whose result `cell` shows.
Private Function FormulaAround(ByVal cell As Range) As Range
    ' Late binding lets this compile in an Excel from before spilling.
    Dim anyCell As Object, spilled As Boolean
    Set anyCell = cell
    On Error Resume Next
    spilled = anyCell.HasSpill
    On Error GoTo 0
    If spilled Then
        Set FormulaAround = anyCell.SpillParent
    ElseIf cell.HasArray Then
        Set FormulaAround = cell.CurrentArray
    Else
        Set FormulaAround = cell
    End If
End Function

Private Sub OpenWorkbook(paths As Variant)
    Dim book As Workbook
    For Each book In Workbooks
        If LCase$(book.FullName) = LCase$(paths(1, 0)) Then
            book.Activate
            Exit Sub
        End If
    Next book
    Workbooks.Open paths(1, 0)
End Sub

Private Function ArrayOf(ByVal items As Collection) As Variant
    Dim values() As Variant, item As Variant, i As Long
    If items.Count = 0 Then
        ArrayOf = Array()
        Exit Function
    End If
    ReDim values(0 To items.Count - 1)
    For Each item In items
        values(i) = item
        i = i + 1
    Next item
    ArrayOf = values
End Function

Private Sub Refuse(ByVal message As String)
    Err.Raise vbObjectError + 514, "MinMC", message
End Sub
